/*
 * Demangles untrusted C++ and Rust names, in bounded time and memory. A mangled name refers back to
 * its own parts, so a few hundred bytes can stand for gigabytes of text or for hours of searching.
 * It handles SIGVTALRM while it exists, so it is for helpers.
 */
#pragma once

struct demangler;

struct demangler *demangler_new(void);
void demangler_free(struct demangler *demangler);
/*
 * Without parameters, cut at SYMBOL_NAME_LIMIT, and good until the next call. Returns `name` itself
 * if that is not mangled or takes too long.
 */
const char *demangler_name(struct demangler *demangler, const char *name);
