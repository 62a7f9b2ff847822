#include "support/unit.h"

#include "render/escape.h"
#include "trace/selection.h"
#include "view/cgroup_name.h"

#define ID "3f2a1b9c0d12aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"

TEST(containers_and_units_get_their_usual_names)
{
    static const char *const cases[][2] = {
        {"/system.slice/docker-" ID ".scope", "docker 3f2a1b9c0d12"},
        {"/docker/" ID, "docker 3f2a1b9c0d12"},
        {"/machine.slice/libpod-" ID ".scope/container", "podman 3f2a1b9c0d12"},
        {"/kubepods.slice/kubepods-pod7c1e44a0_1111.slice/cri-containerd-" ID ".scope",
         "pod 7c1e44a0 3f2a1b9c0d12"},
        {"/kubepods/burstable/pod7c1e44a0-1111", "pod 7c1e44a0"},
        {"/lxc.payload.web/init.scope", "lxc web"},
        {"/system.slice/system-getty.slice/my\\x2dapp@1.service", "my-app@1.service"},
        {"/system.slice/redis.service/workers", "redis.service/workers"},
        {"/batch/night", "/batch/night"},
        {"/", "/"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *name = cgroup_readable_name(cases[i][0]);
        assert_string_equal(name, cases[i][1]);
        free(name);
    }
}

TEST(a_cgroup_filter_covers_descendants_and_no_namesakes)
{
    static const char *const spellings[] = {"/web", "web/", "/sys/fs/cgroup/web",
                                            "/sys/fs/cgroup/cpu/web"};
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        struct selection selection = SELECT_ALL;
        *ARRAY_PUSH(selection.cgroups) = spellings[i];
        assert_true(selection_has_cgroup(&selection, "/web"));
        assert_true(selection_has_cgroup(&selection, "/web/api"));
        assert_false(selection_has_cgroup(&selection, "/website"));
        assert_false(selection_has_cgroup(&selection, "/"));
        selection_free(&selection);
    }
}

TEST(a_path_in_a_suggested_command_stays_one_word)
{
    static const char *const cases[][2] = {
        {"/a/b.c", "/a/b.c"},
        {"/a; $(b) 'c", "'/a; $(b) '\\''c'"},
        {"/a\n'", "$'/a\\012\\047'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct out *out = out_to_memory();
        out_shell_word(out, cases[i][0]);
        char *word = out_take_text(out);
        assert_string_equal(word, cases[i][1]);
        free(word);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(containers_and_units_get_their_usual_names),
        cmocka_unit_test(a_cgroup_filter_covers_descendants_and_no_namesakes),
        cmocka_unit_test(a_path_in_a_suggested_command_stays_one_word),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
