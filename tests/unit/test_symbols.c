#include <stdio.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "support/unit.h"
#include "symbols/elf_file.h"
#include "symbols/regular_file.h"
#include "symbols/symbols.h"

int main(void);

#define PID 77
#define BASE UINT64_C(0x7f0000000000)
#define KERNEL UINT64_C(0xffffffff81000000)

static const char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
                               "ffffffff81000000 T startup\n"
                               "ffffffff81000000 T _stext\n"
                               "ffffffff81000100 t pipe_read\r\n"
                               "ffffffff81000200 T __schedule\n"
                               "ffffffff81000200 T __sched_text_start\n"
                               "ffffffff81000300 T _etext\n"
                               "ffffffffc0200000 t p9_client_rpc\t[9pnet]\n"
                               "ffffffffc0100000 t other\t[netfs]";

static struct trace_facts facts;
static struct symbols *symbols;
static char folder[64], program[4096];

static void restart(const char *symfs)
{
    symbols_free(symbols);
    facts_free(&facts);
    facts_init(&facts, "test");
    symbols = symbols_new(&facts, symfs);
}

static const struct frame *frame_of(struct raw_stack stack)
{
    const struct frame *frames;
    assert_int_equal(stacks_get(facts.stacks, symbols_stack(symbols, &stack), &frames), 1);
    return frames;
}

static const char *kernel_name(uint64_t address)
{
    const char *name = frame_of((struct raw_stack){.kernel = &address, .kernel_depth = 1})->symbol;
    return name ? name : "";
}

static const struct frame *user_frame(int32_t pid, uint64_t address)
{
    return frame_of((struct raw_stack){.user = &address, .user_depth = 1, .pid = pid});
}

/* This very program stands in for a traced one. */
static struct mapping own_mapping(const char *path, bool with_build_id)
{
    struct elf_file file = {0};
    assert_true(elf_file_read(&file, open_regular_file(program, NULL)));
    assert_true(file.build_id.size);
    struct mapping mapping = {.start = BASE, .size = 1 << 30, .path = path};
    if (with_build_id)
        mapping.build_id = file.build_id;
    elf_file_free(&file);
    return mapping;
}

/* Where main() is in a mapping of the whole file at BASE, by the kernel's account. */
static uint64_t mapped_main(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    unsigned long long start, end, offset, found = 0, address = (uintptr_t)main;
    while (fscanf(maps, "%llx-%llx %*s %llx%*[^\n]", &start, &end, &offset) == 3)
        if (address >= start && address < end)
            found = address - start + offset;
    fclose(maps);
    return BASE + found;
}

TEST(kallsyms_names_functions_and_modules)
{
    restart(NULL);
    assert_true(symbols_offer_kallsyms(symbols, kallsyms, strlen(kallsyms)));
    assert_string_equal(kernel_name(KERNEL), "startup");
    assert_string_equal(kernel_name(KERNEL + 0x1ff), "pipe_read");
    assert_string_equal(kernel_name(KERNEL + 0x200), "__schedule");
    assert_string_equal(kernel_name(0xffffffffc0200010), "p9_client_rpc");
    assert_string_equal(kernel_name(0xffffffffc0180000), "");
    assert_string_equal(kernel_name(KERNEL - 1), "");
}

TEST(a_list_from_another_boot_is_moved_and_loses_its_modules)
{
    restart(NULL);
    assert_true(symbols_offer_kallsyms(symbols, kallsyms, strlen(kallsyms)));
    symbols_set_kernel_reference(symbols, "_stext", KERNEL + 0x2000000);
    assert_string_equal(kernel_name(KERNEL + 0x2000110), "pipe_read");
    assert_string_equal(kernel_name(KERNEL + 0x110), "");
    assert_string_equal(kernel_name(0xffffffffc2200010), "");
}

TEST(the_traces_own_list_places_the_users)
{
    restart(NULL);
    const char *own = "ffffffff83000000 T _stext\n";
    assert_true(symbols_offer_kallsyms(symbols, kallsyms, strlen(kallsyms)));
    assert_true(symbols_offer_kallsyms(symbols, own, strlen(own)));
    assert_string_equal(kernel_name(KERNEL + 0x2000110), "pipe_read");
}

TEST(hidden_addresses_are_no_symbols)
{
    restart(NULL);
    const char *hidden = "0000000000000000 T _stext\n0000000000000000 t pipe_read\n";
    assert_false(symbols_offer_kallsyms(symbols, hidden, strlen(hidden)));
}

TEST(this_kernel_is_not_used_for_another_boot)
{
    restart(NULL);
    struct utsname machine;
    uname(&machine);
    snprintf(facts.kernel_release, sizeof facts.kernel_release, "%s", machine.release);
    symbols_set_kernel_reference(symbols, "_stext", KERNEL + 1);
    assert_string_equal(kernel_name(KERNEL + 0x100000), "");
    assert_non_null(strstr(facts.notes.items[0], "--kallsyms"));
}

TEST(a_vmlinux_is_moved_and_checked)
{
    struct error error;
    for (uint8_t other_build = 0; other_build < 2; other_build++) {
        restart(NULL);
        assert_true(symbols_offer_vmlinux(symbols, program, &error));
        symbols_set_kernel_reference(symbols, "main", KERNEL);
        struct build_id id = own_mapping("", true).build_id;
        id.bytes[0] ^= other_build;
        symbols_set_build_id(symbols, "[kernel.kallsyms]", &id);
        assert_string_equal(kernel_name(KERNEL + (uintptr_t)restart - (uintptr_t)main),
                            other_build ? "" : "restart");
    }
    assert_false(symbols_offer_vmlinux(symbols, "/dev/null", &error));
}

TEST(mappings_follow_fork_and_exec)
{
    restart(NULL);
    struct mapping mapping = own_mapping(program, true);
    symbols_map(symbols, PID, &mapping);
    symbols_fork(symbols, PID, PID + 1);
    symbols_fork(symbols, PID, PID + 2);
    assert_string_equal(user_frame(PID + 1, mapped_main())->symbol, "main");
    symbols_map(symbols, PID + 1, &(struct mapping){mapped_main(), 16, .path = "//anon"});
    assert_null(user_frame(PID + 1, mapped_main())->symbol);
    assert_string_equal(user_frame(PID + 1, mapped_main() + 16)->symbol, "main");
    assert_string_equal(user_frame(PID + 1, BASE)->object, program);
    symbols_forget(symbols, PID);
    assert_null(user_frame(PID, mapped_main())->object);
    assert_string_equal(user_frame(PID + 2, mapped_main())->symbol, "main");
}

TEST(a_file_that_may_be_another_version_is_not_used)
{
    restart(NULL);
    struct mapping mapping = own_mapping(program, false);
    symbols_map(symbols, PID, &mapping);
    assert_null(user_frame(PID, mapped_main())->symbol);
    mapping.build_id = (struct build_id){3, {1, 2, 3}};
    symbols_map(symbols, PID, &mapping);
    assert_null(user_frame(PID, mapped_main())->symbol);
    assert_non_null(strstr(facts.notes.items[0], "--symfs"));
}

TEST(symfs_finds_a_stripped_program_and_its_debug_file)
{
    char *script = xformat("cd %s && mkdir bin bin/.debug && objcopy --only-keep-debug '%s' "
                           "bin/.debug/p.dbg && objcopy -S --add-gnu-debuglink=bin/.debug/p.dbg "
                           "'%s' bin/p",
                           folder, program, program);
    int status = system(script);
    free(script);
    if (status)
        skip();
    restart(folder);
    struct mapping mapping = own_mapping("/bin/p", false);
    symbols_map(symbols, PID, &mapping);
    assert_string_equal(user_frame(PID, mapped_main())->symbol, "main");
}

TEST(a_pipe_is_never_opened)
{
    char *path = xformat("%s/pipe", folder);
    assert_int_equal(mkfifo(path, 0600), 0);
    restart(NULL);
    struct mapping mapping = own_mapping(path, true);
    symbols_map(symbols, PID, &mapping);
    assert_null(user_frame(PID, mapped_main())->symbol);
    assert_int_equal(open_regular_file(path, NULL), -1);
    free(path);
}

TEST(names_are_kept_only_while_their_file_is_in_use)
{
    restart(NULL);
    char *path = xformat("%s/brief", folder);
    assert_int_equal(symlink(program, path), 0);
    struct mapping mapping = own_mapping(path, true);
    symbols_map(symbols, PID, &mapping);
    assert_string_equal(user_frame(PID, mapped_main())->symbol, "main");
    /* From here on, a name can only come from memory. */
    unlink(path);
    for (int sweeps = 1; sweeps <= 2; sweeps++) {
        symbols_drop_unused(symbols);
        symbols_drop_unused(symbols);
        symbols_map(symbols, PID, &mapping);
        symbols_forget(symbols, PID);
        for (int i = 0; i < sweeps; i++)
            symbols_drop_unused(symbols);
        symbols_map(symbols, PID, &mapping);
        assert_int_equal(user_frame(PID, mapped_main())->symbol != NULL, sweeps == 1);
    }
    free(path);
}

TEST(live_mappings_come_from_proc)
{
    restart(NULL);
    symbols_set_live(symbols);
    assert_string_equal(user_frame(getpid(), (uintptr_t)main)->symbol, "main");
    assert_string_equal(user_frame(getpid(), (uintptr_t)restart)->symbol, "restart");
}

static int make_folder(void **state)
{
    (void)state;
    strcpy(folder, "/tmp/schedwhy-test-XXXXXX");
    return !mkdtemp(folder) || !realpath("/proc/self/exe", program);
}

static int clean_up(void **state)
{
    (void)state;
    symbols_free(symbols);
    facts_free(&facts);
    char command[80];
    snprintf(command, sizeof command, "rm -r %s", folder);
    return system(command);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kallsyms_names_functions_and_modules),
        cmocka_unit_test(a_list_from_another_boot_is_moved_and_loses_its_modules),
        cmocka_unit_test(the_traces_own_list_places_the_users),
        cmocka_unit_test(hidden_addresses_are_no_symbols),
        cmocka_unit_test(this_kernel_is_not_used_for_another_boot),
        cmocka_unit_test(a_vmlinux_is_moved_and_checked),
        cmocka_unit_test(mappings_follow_fork_and_exec),
        cmocka_unit_test(a_file_that_may_be_another_version_is_not_used),
        cmocka_unit_test(symfs_finds_a_stripped_program_and_its_debug_file),
        cmocka_unit_test(a_pipe_is_never_opened),
        cmocka_unit_test(names_are_kept_only_while_their_file_is_in_use),
        cmocka_unit_test(live_mappings_come_from_proc),
    };
    return cmocka_run_group_tests(tests, make_folder, clean_up);
}
