#include "base/scratch_file.h"

#include <unistd.h>

#include "base/file.h"

void scratch_write(struct scratch_file *file, uint64_t offset, const void *bytes, size_t size)
{
    if (!file->opened && !file->failed) {
        file->fd = temporary_file(&file->error);
        file->opened = file->fd >= 0;
        file->failed = !file->opened;
    }
    if (file->failed ||
        (lseek(file->fd, (off_t)offset, SEEK_SET) >= 0 && write_all(file->fd, bytes, size)))
        return;
    file->failed = true;
    fail_errno(&file->error, "cannot write to a temporary file (TMPDIR chooses its folder)");
}

void scratch_read(struct scratch_file *file, uint64_t offset, void *bytes, size_t size)
{
    if (file->failed || read_all_at(file->fd, offset, bytes, size) == size)
        return;
    file->failed = true;
    fail_errno(&file->error, "cannot read a temporary file back");
}

void scratch_close(struct scratch_file *file)
{
    if (file->opened)
        close(file->fd);
    file->opened = false;
}
