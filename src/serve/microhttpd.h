#pragma once

/* libmicrohttpd, loaded on demand: linking it would make every command start GnuTLS. */

#include <microhttpd.h>

#include "base/error.h"

#define MHD_FUNCTIONS(each)                                                                        \
    each(start_daemon) each(stop_daemon) each(get_fdset2) each(get_timeout) each(run)              \
        each(get_connection_info) each(lookup_connection_value) each(create_response_from_buffer)  \
            each(add_response_header) each(queue_response) each(destroy_response)

#define MHD_POINTER(name) __typeof__(MHD_##name) *(name);

extern struct microhttpd {
    MHD_FUNCTIONS(MHD_POINTER)
} mhd;

/* Fills in `mhd`. */
bool microhttpd_load(struct error *error);
