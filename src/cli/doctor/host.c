/* What the doctor learns from the host's own files, and from the collector's socket. */
#include <errno.h>
#include <linux/capability.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "backend/cgroup/mounts/hierarchy.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/self.h"
#include "cli/doctor/doctor.h"
#include "share/share.h"
#include "share/socket.h"

#define LOCKDOWN "/sys/kernel/security/lockdown"
#define BTF "/sys/kernel/btf/vmlinux"

enum {
	LINE_SIZE = 256
};

static bool has_capability(unsigned int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static void check_paranoia(struct findings *findings)
{
	char text[LINE_SIZE];

	if (file_read(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", text, sizeof(text))) {
		findings_add(findings, "perf_event_paranoid", ANSWER_FACT,
			     "unreadable: this kernel may have no perf events");
		return;
	}
	const long level = strtol(text, NULL, 10);

	findings_add(findings, "perf_event_paranoid", ANSWER_FACT, "%ld: %s", level,
		     level <= 0	  ? "anyone may count a whole CPU"
		     : level <= 2 ? "counting a whole CPU takes CAP_PERFMON"
				  : "counting takes CAP_SYS_ADMIN on Debian's kernels");
}

const char *doctor_bpf_remedy(void)
{
	char modes[LINE_SIZE];

	if (!file_read(AT_FDCWD, LOCKDOWN, modes, sizeof(modes)) &&
	    strstr(modes, "[confidentiality]"))
		return "boot with lockdown=integrity, or use --backend cgroup-fd";
	return "let it call bpf(2) with CAP_BPF and CAP_PERFMON on Linux 5.10 or later, or use "
	       "--backend cgroup-fd. --verbose shows the kernel's reasons";
}

static void check_hierarchies(struct findings *findings)
{
	hierarchy_list mounted = { 0 };
	autofree char *names = xstrdup("");
	struct error error;

	if (hierarchy_list_mounted(&mounted, &error))
		findings_add(findings, "hierarchies", ANSWER_NO, "%s", error.message);
	vec_each(hierarchy, &mounted) {
		autofree char *before = names;

		names = xasprintf("%s%s%s", before, *before ? ", " : "", hierarchy->name);
	}
	if (*names)
		findings_add(findings, "hierarchies", ANSWER_YES, "%s", names);
	hierarchy_list_free(&mounted);
}

void doctor_host(struct findings *findings)
{
	struct utsname names;
	char modes[LINE_SIZE];

	findings_section(findings, "Host");
	uname(&names);
	findings_add(findings, "kernel", ANSWER_FACT, "Linux %s on %s%s", names.release,
		     names.machine,
		     strverscmp(names.release, "5.10") < 0 ? "; BPF counting needs 5.10" : "");
	check_paranoia(findings);
	const char *mode =
		file_read(AT_FDCWD, LOCKDOWN, modes, sizeof(modes)) ? NULL : strchr(modes, '[');

	if (mode)
		findings_add(findings, "lockdown", ANSWER_FACT, "%.*s", (int)strcspn(mode + 1, "]"),
			     mode + 1);
	else
		findings_add(findings, "lockdown", ANSWER_FACT, "not known: there is no " LOCKDOWN);
	/* Capabilities inside a user namespace count for nothing with perf events or BPF. */
	if (self_in_user_namespace())
		findings_add(findings, "privilege", ANSWER_NO,
			     "this is a user namespace; run it as the host's root");
	else if (has_capability(CAP_SYS_ADMIN))
		findings_add(findings, "privilege", ANSWER_YES, "uid %u, with CAP_SYS_ADMIN",
			     geteuid());
	else if (has_capability(CAP_BPF) && has_capability(CAP_PERFMON))
		findings_add(findings, "privilege", ANSWER_YES,
			     "uid %u, with CAP_BPF and CAP_PERFMON", geteuid());
	else
		findings_add(findings, "privilege", ANSWER_NO,
			     "uid %u lacks CAP_BPF or CAP_PERFMON; %s", geteuid(),
			     geteuid() ? "run it with sudo" : "make the container privileged");
	if (self_in_pid_namespace())
		findings_add(
			findings, "processes", ANSWER_PARTLY,
			"this is a PID namespace, and --pid and function names reach only inside "
			"it; share the host's, as hostPID does");
	else
		findings_add(findings, "processes", ANSWER_YES, "all of the host's are in sight");
	if (access(BTF, R_OK))
		findings_add(findings, "BTF", ANSWER_NO,
			     "cannot read " BTF "; use a kernel built with CONFIG_DEBUG_INFO_BTF");
	else
		findings_add(findings, "BTF", ANSWER_YES, BTF);
	check_hierarchies(findings);
}

void doctor_watchdog(struct findings *findings)
{
	uint64_t enabled = 0;

	file_read_number(AT_FDCWD, "/proc/sys/kernel/nmi_watchdog", &enabled);
	findings_add(findings, "NMI watchdog", ANSWER_FACT, "%s",
		     enabled ? "on, and may hold a counter on each CPU. If events do not fit, "
			       "`sysctl kernel.nmi_watchdog=0` frees it"
			     : "off");
}

void doctor_pressure(struct findings *findings)
{
	hierarchy_list mounted = { 0 };
	struct error error;
	char text[LINE_SIZE];

	hierarchy_list_mounted(&mounted, &error);
	if (file_read(AT_FDCWD, "/proc/pressure/cpu", text, sizeof(text)))
		findings_add(findings, "pressure (PSI)", ANSWER_NO,
			     "the kernel keeps none; boot one that has CONFIG_PSI with psi=1");
	else if (!hierarchy_find(&mounted, "unified"))
		findings_add(findings, "pressure (PSI)", ANSWER_NO,
			     "only cgroup v2 has it for each cgroup; boot with cgroup v2");
	else
		findings_add(findings, "pressure (PSI)", ANSWER_YES,
			     "stalls for CPU, memory and I/O");
	hierarchy_list_free(&mounted);
}

void doctor_collector(struct findings *findings, const struct options *options)
{
	if (options->no_share) {
		findings_add(findings, "collector", ANSWER_FACT, "not looked for, with --no-share");
		return;
	}
	autofree char *path = share_socket_path(options->socket, options->live.host_root);
	const int fd = socket_connect(path, NS_PER_S);
	struct ucred peer = { 0 };

	if (fd >= 0) {
		getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
		close(fd);
		findings_add(findings, "collector", ANSWER_YES,
			     "pid %d, uid %u, on %s. Its counters were in use during these checks",
			     peer.pid, peer.uid, path);
	} else if (fd == -ENOENT || fd == -ECONNREFUSED) {
		findings_add(findings, "collector", ANSWER_FACT, "none is running on %s", path);
	} else {
		findings_add(findings, "collector", ANSWER_NO, "cannot connect to %s: %s; %s", path,
			     strerror(-fd),
			     fd == -EACCES ? "run it with sudo, or serve with --allow-users"
					   : "restart the collector, or choose another --socket");
	}
}
