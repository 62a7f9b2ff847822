#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"
#include "base/output_file.h"
#include "support/unit.h"

#define OTHER_USER 65534

static struct error error;

static void put(const char *path, const char *text)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    assert_true(write_all(fd, text, strlen(text)));
    close(fd);
}

static void assert_reads(int fd, const char *expected)
{
    char text[16] = {0};
    assert_true(read(fd, text, sizeof text - 1) >= 0);
    assert_string_equal(text, expected);
    close(fd);
}

static void assert_holds(const char *path, const char *expected)
{
    assert_reads(open(path, O_RDONLY), expected);
}

static int count_files(bool removing)
{
    int count = 0;
    DIR *folder = opendir(".");
    for (struct dirent *entry; (entry = readdir(folder));) {
        if (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0)
            continue;
        count++;
        if (removing)
            remove(entry->d_name);
    }
    closedir(folder);
    return count;
}

static struct output_file *begin(const char *path)
{
    struct output_file *file = output_file_open(path, NULL, &error);
    assert_non_null(file);
    assert_true(write_all(output_file_fd(file), "new", 3));
    return file;
}

static void commit(struct output_file *file)
{
    assert_true(output_file_commit(file, 0, &error));
    output_file_close(file);
}

static void assert_refused(const char *path, const char *input_path, const char *reason)
{
    assert_null(output_file_open(path, input_path, &error));
    assert_non_null(strstr(error.message, reason));
}

TEST(replaces_the_target_only_at_the_commit)
{
    put("out", "old");
    struct output_file *file = begin("out");
    assert_holds("out", "old");
    commit(file);
    assert_holds("out", "new");
    struct stat status;
    assert_int_equal(stat("out", &status), 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_int_equal(count_files(true), 1);
}

TEST(a_failed_write_leaves_the_old_file)
{
    put("out", "old");
    struct output_file *file = begin("out");
    assert_false(output_file_commit(file, ENOSPC, &error));
    assert_non_null(strstr(error.message, strerror(ENOSPC)));
    output_file_close(file);
    assert_holds("out", "old");
    assert_int_equal(count_files(true), 1);
}

TEST(a_signal_leaves_nothing)
{
    pid_t child = fork();
    if (child == 0) {
        put(output_file_library_path(begin("out"), &error), "half");
        raise(SIGTERM);
        _exit(0);
    }
    int status;
    waitpid(child, &status, 0);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM);
    assert_int_equal(count_files(true), 0);
}

TEST(refuses_the_input_by_any_name)
{
    put("trace", "old");
    assert_int_equal(link("trace", "hard") | symlink("trace", "soft"), 0);
    assert_refused("./trace", "trace", "being read");
    assert_refused("hard", "soft", "being read");
    assert_refused("soft", "trace", "being read");
    assert_refused("./", NULL, "is a folder");
    assert_int_equal(count_files(true), 3);
}

TEST(follows_only_our_own_links)
{
    assert_int_equal(symlink("real", "link") | symlink(".", "here") | symlink("loop", "loop"), 0);
    commit(begin("here/link"));
    assert_holds("real", "new");
    assert_refused("loop", NULL, "too many links");
    if (geteuid() == 0) {
        assert_int_equal(lchown("link", OTHER_USER, 0) | lchown("here", OTHER_USER, 0), 0);
        assert_refused("link", NULL, "another user's link");
        assert_refused("here/out", NULL, "another user's link");
    }
    assert_int_equal(count_files(true), 4);
}

TEST(a_library_file_reaches_a_file_or_a_pipe)
{
    assert_int_equal(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    static const char *const targets[] = {"out", "pipe"};
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        struct output_file *file = output_file_open(targets[i], NULL, &error);
        put(output_file_library_path(file, &error), "tables");
        commit(file);
    }
    assert_holds("out", "tables");
    assert_reads(reader, "tables");
    assert_int_equal(count_files(true), 2);
}

int main(void)
{
    char folder[] = "/tmp/schedwhy-test-XXXXXX";
    if (!mkdtemp(folder) || chdir(folder) != 0)
        return 1;
    setenv("TMPDIR", folder, 1);
    unsetenv("SUDO_UID");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(replaces_the_target_only_at_the_commit),
        cmocka_unit_test(a_failed_write_leaves_the_old_file),
        cmocka_unit_test(a_signal_leaves_nothing),
        cmocka_unit_test(refuses_the_input_by_any_name),
        cmocka_unit_test(follows_only_our_own_links),
        cmocka_unit_test(a_library_file_reaches_a_file_or_a_pipe),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(folder);
    return failed;
}
