#pragma once

/* The generated skeleton, after the types that it uses. */

#include "probe/bpf/count_shared.h"
#include "probe/loader.h"

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wsign-conversion"
#include "count.skel.h"
#pragma GCC diagnostic pop
