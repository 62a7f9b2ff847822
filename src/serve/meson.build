sources += files(has['serve'] ? ['http.c', 'listener.c', 'microhttpd.c'] : 'absent.c')
