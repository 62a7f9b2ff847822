/* In place of elf_file.c, in a build without libelf. */

#include <unistd.h>

#include "symbols/elf_file.h"

const char *const elf_obstacle = "this schedwhy was built without libelf";

bool elf_file_read(struct elf_file *file, int fd)
{
    (void)file;
    if (fd >= 0)
        close(fd);
    return false;
}
