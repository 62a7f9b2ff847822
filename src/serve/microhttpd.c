#include "serve/microhttpd.h"

#include <dlfcn.h>

#define LIBRARY "libmicrohttpd.so.12"
#define FIND(name) &&(*(void **)&mhd.name = dlsym(library, "MHD_" #name))

struct microhttpd mhd;

bool microhttpd_load(struct error *error)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    return (library MHD_FUNCTIONS(FIND)) ||
           fail(error, "serving needs libmicrohttpd (in Debian, libmicrohttpd12): %s", dlerror());
}
