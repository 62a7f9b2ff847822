#pragma once

#include "render/out.h"

/*
 * Writes text that is already safe, folded at spaces, and ends the line. The cursor is taken to be
 * at column `indent`, where later lines start too.
 */
void out_wrapped(struct out *out, const char *text, int indent, int width);
