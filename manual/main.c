/*
 * manual bash|zsh TEMPLATE       prints a completion script
 * manual man TEMPLATE FOLDER     writes every man page
 */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "manual.h"

static _Noreturn void die(const char *path)
{
    perror(path);
    exit(EXIT_FAILED);
}

static void fill(struct out *out, const char *path, const struct insert *inserts)
{
    FILE *file = fopen(path, "r");
    if (!file)
        die(path);
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, file) > 0;) {
        const struct insert *insert = inserts;
        while (insert->name && strncmp(line, insert->name, strlen(insert->name)) != 0)
            insert++;
        if (insert->name)
            insert->put(out);
        else
            out_text(out, line);
    }
    free(line);
    fclose(file);
}

static void finish(struct out *out)
{
    if (!out_flush(out)) {
        errno = out->write_errno;
        die("manual");
    }
    close(out->fd);
    out_free(out);
}

/* Frees `path`. */
static struct out *create(char *path)
{
    /* A new file, so that the folder's time tells Ninja that it is fresh. */
    unlink(path);
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, 0644);
    if (fd < 0)
        die(path);
    free(path);
    return out_to_fd(fd);
}

static void write_pages(const char *template, const char *folder)
{
    if (mkdir(folder, 0755) != 0 && errno != EEXIST)
        die(folder);
    struct out *out = create(xformat("%s/schedwhy.1", folder));
    fill(out, template, man_inserts);
    finish(out);
    for (const struct command *const *command = commands; *command; command++) {
        out = create(xformat("%s/schedwhy-%s.1", folder, (*command)->name));
        man_command_page(out, *command);
        finish(out);
    }
}

int main(int argc, char **argv)
{
    if (argc == 4 && strcmp(argv[1], "man") == 0) {
        write_pages(argv[2], argv[3]);
        return EXIT_DONE;
    }
    if (argc != 3) {
        fputs("usage: manual bash|zsh TEMPLATE, or manual man TEMPLATE FOLDER\n", stderr);
        return EXIT_WRONG_USAGE;
    }
    struct out *out = out_to_fd(STDOUT_FILENO);
    fill(out, argv[2], strcmp(argv[1], "bash") == 0 ? bash_inserts : zsh_inserts);
    finish(out);
    return EXIT_DONE;
}
