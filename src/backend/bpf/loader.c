#include "backend/bpf/loader.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "backend/bpf/btf_subset.h"

/* It is address space only, until a refusal is written there. */
enum {
	LOG_SIZE = 8 << 20
};

/* The kinds of program that name their target by its id among the kernel's types. */
static const struct {
	const char *section, *target_prefix;
	enum bpf_attach_type attach_type;
} targeted[] = {
	{ "tp_btf/", "btf_trace_", BPF_TRACE_RAW_TP },
	{ "iter/", "bpf_iter_", BPF_TRACE_ITER },
};

/*
 * For such a program, libbpf reads all of the kernel's types to find the target's id, unless
 * the program's target is an fd. It has no call that takes the id. So aim_program() gives the id
 * as that fd, and this handler moves it to its own field just before the system call.
 */
static int move_target_id(struct bpf_program *program, struct bpf_prog_load_opts *options,
			  long cookie)
{
	(void)program;
	(void)cookie;
	options->attach_btf_id = options->attach_prog_fd;
	options->attach_prog_fd = 0;
	return 0;
}

static int attach_target(const struct bpf_program *program, long cookie, struct bpf_link **link)
{
	(void)cookie;
	if (bpf_program__expected_attach_type(program) == BPF_TRACE_ITER)
		*link = bpf_program__attach_iter(program, NULL);
	else
		*link = bpf_program__attach_trace(program);
	return *link ? 0 : -errno;
}

static void register_handler(void)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, handler, .prog_prepare_load_fn = move_target_id,
		    .prog_attach_fn = attach_target);

	for (size_t i = 0; i < ARRAY_SIZE(targeted); i++)
		libbpf_register_prog_handler(targeted[i].section, BPF_PROG_TYPE_TRACING,
					     targeted[i].attach_type, &handler);
}

const struct bpf_object_open_opts *loader_open(struct loader *loader)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct rlimit size;

	pthread_once(&once, register_handler);
	*loader = (struct loader){ .options.sz = sizeof(loader->options), .fd = -1 };
	loader->options.kernel_log_buf = loader->log = xcalloc(LOG_SIZE, 1);
	loader->options.kernel_log_size = LOG_SIZE;
	/* `ulimit -f` also limits a file in memory. Without one, libbpf reads all the types. */
	if (!getrlimit(RLIMIT_FSIZE, &size) && size.rlim_cur == RLIM_INFINITY)
		loader->fd = memfd_create("btf", MFD_CLOEXEC);
	snprintf(loader->path, sizeof(loader->path), "/proc/self/fd/%d", loader->fd);
	if (loader->fd >= 0)
		loader->options.btf_custom_path = loader->path;
	return &loader->options;
}

void loader_close(struct loader *loader)
{
	if (loader->fd >= 0)
		close(loader->fd);
	free(loader->log);
}

const char *loader_strerror(int result)
{
	return result == LOADER_REFUSED ? "the kernel's verifier refused the code"
					: strerror(-result);
}

/* The log goes out whenever libbpf's own messages do, which it tells only by replacing them. */
static void print_refusal(const char *log)
{
	const libbpf_print_fn_t print = libbpf_set_print(NULL);

	libbpf_set_print(print);
	if (print)
		fputs(log, stderr);
}

/* "task_struct___old" is another shape of task_struct. */
static void add_name(btf_name_list *names, const struct btf *types, uint32_t offset)
{
	const char *name = btf__name_by_offset(types, offset), *flavor = strstr(name, "___");

	btf_names_add(names, name,
		      flavor && flavor > name ? (size_t)(flavor - name) : strlen(name));
}

static void add_type_names(btf_name_list *names, const struct btf *types)
{
	for (uint32_t id = 1; types && id < btf__type_cnt(types); id++) {
		const struct btf_type *type = btf__type_by_id(types, id);

		if (!btf_is_composite(type) && !btf_is_enum(type))
			continue;
		add_name(names, types, type->name_off);
		for (uint32_t i = 0; i < btf_vlen(type); i++)
			add_name(names, types,
				 btf_is_enum(type) ? btf_enum(type)[i].name_off
						   : btf_members(type)[i].name_off);
	}
}

/* Allocated: the name of the type that stands for the program's target. NULL for other programs. */
static char *target_of(const struct bpf_program *program)
{
	const char *section = bpf_program__section_name(program);

	for (size_t i = 0; i < ARRAY_SIZE(targeted) && bpf_program__autoload(program); i++) {
		const size_t length = strlen(targeted[i].section);

		if (!strncmp(section, targeted[i].section, length))
			return xasprintf("%s%s", targeted[i].target_prefix, section + length);
	}
	return NULL;
}

static int aim_program(struct bpf_program *program, const btf_name_list *names)
{
	autofree char *target = target_of(program);

	if (!target)
		return 0;
	const uint32_t id = btf_names_find(names, target)->target_id;

	return id ? bpf_program__set_attach_target(program, (int)id, NULL) : -ESRCH;
}

static int write_types(int fd, const struct btf *types)
{
	uint32_t size = 0;
	const void *bytes = alloc_check((void *)btf__raw_data(types, &size));
	const ssize_t written = write(fd, bytes, size);

	if (written < 0)
		return -errno;
	return written == size ? 0 : -ENOMEM;
}

int loader_load(const struct loader *loader, struct bpf_object_skeleton *skeleton)
{
	const struct bpf_object *object = *skeleton->obj;
	struct bpf_program *program;
	btf_name_list names = { 0 };

	add_type_names(&names, bpf_object__btf(object));
	bpf_object__for_each_program(program, object)
	{
		autofree char *target = target_of(program);

		if (target)
			btf_names_add(&names, target, strlen(target));
	}
	struct btf *subset = btf_subset_read(VMLINUX_BTF, &names);
	int result = subset ? 0 : -errno;

	if (subset && loader->fd >= 0)
		result = write_types(loader->fd, subset);
	bpf_object__for_each_program(program, object) result =
		result ?: aim_program(program, &names);
	btf__free(subset);
	btf_names_free(&names);
	result = result ?: bpf_object__load_skeleton(skeleton);
	if (!result || !loader->log[0])
		return result;
	print_refusal(loader->log);
	return LOADER_REFUSED;
}

int loader_run_iterator(const struct bpf_link *link)
{
	const int fd = bpf_iter_create(bpf_link__fd(link));
	char nothing;
	ssize_t size;

	if (fd < 0)
		return fd;
	/* EAGAIN comes after each million tasks. */
	do
		size = read(fd, &nothing, 1);
	while (size < 0 && errno == EAGAIN);
	const int result = size < 0 ? -errno : 0;

	close(fd);
	return result;
}
