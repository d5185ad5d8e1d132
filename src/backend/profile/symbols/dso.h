/*
 * The symbol tables of the code that samples have hit, loaded by helpers as they are needed.
 *
 * A file can be rewritten, and its inode reused, between two runs of it. So a table names a frame
 * only if the file had those contents when the sample was taken, and was seen to have them at some
 * time after the process mapped it.
 */
#pragma once

#include "backend/profile/symbols/locate.h"
#include "backend/profile/symbols/symtab.h"

struct event_base;
struct dsos;
struct dso;

/* The runtimes whose own functions have names only if they are asked to write a JIT map. */
enum runtime {
	RUNTIME_NONE,
	RUNTIME_JAVA,
	RUNTIME_NODE,
	RUNTIME_PYTHON,
	RUNTIME_DOTNET,
	RUNTIME_COUNT,
};

/* A place in a call stack. It keeps its object alive until stack_frame_release(). */
struct stack_frame {
	struct dso *dso;  /* NULL if nothing is known of the address */
	uint64_t address; /* in a file, the offset */
	uint64_t mapped_ns;
};

/* The arguments outlive it. */
struct dsos *dsos_new(const struct hierarchy *hierarchy, const struct tree *tree,
		      struct event_base *loop);
void dsos_free(struct dsos *dsos);
struct stack_frame dsos_kernel_frame(struct dsos *dsos, uint64_t address);
/* `process` may be NULL. */
struct stack_frame dsos_user_frame(struct dsos *dsos, const struct process *process,
				   const struct record *sample, uint64_t address);
/* Takes in the loads that have ended, and returns whether there were any. */
bool dsos_collect(struct dsos *dsos);
/* Starts the loads that are due; in a `hurry`, all that a frame waits for. */
void dsos_load(struct dsos *dsos, bool hurry);
/* Frees the tables that have not been used lately. */
void dsos_sweep(struct dsos *dsos);
void dsos_warn(const struct dsos *dsos, struct sample *sample);

/* Whether waiting would give it no better name. If not, a load is asked for. */
bool stack_frame_settle(const struct stack_frame *frame, uint64_t time_ns);
/* NULL if it has no name. A kernel module's function is followed by a tab and the module. */
const char *stack_frame_function(const struct stack_frame *frame, uint64_t time_ns);
const char *stack_frame_object(const struct stack_frame *frame);
/* Whether its address means the same in another run, and so is worth showing. */
bool stack_frame_has_offset(const struct stack_frame *frame);
/* The address at which its function starts, if that is known, or else its own. */
uint64_t stack_frame_start(const struct stack_frame *frame, uint64_t time_ns);
bool stack_frame_is_jit(const struct stack_frame *frame);
/* That of its file or, for JIT code, of its process. */
enum runtime stack_frame_runtime(const struct stack_frame *frame);
/* The table to unwind it by, or NULL. */
const struct symtab *stack_frame_unwind_table(const struct stack_frame *frame, uint64_t time_ns);
/* Stops its file's table being used for unwinding. Returns whether it was until now. */
bool stack_frame_distrust(const struct stack_frame *frame);
void stack_frame_release(struct stack_frame *frame);
