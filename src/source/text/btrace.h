#pragma once

#include "source/format.h"

/* OpenBSD's events as contrib/openbsd/sched.bt prints them. */
struct source *btrace_open(struct input *input);
