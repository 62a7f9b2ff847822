#pragma once

/* In a busy loop, lets an emulator that runs its CPUs in turn move on to the next. */
static inline void spin_hint(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}
