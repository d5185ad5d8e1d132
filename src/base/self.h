/* What /proc tells of the namespaces that this process is in. */
#pragma once

#include <stdbool.h>

/* /proc may be that of another PID namespace, where the same numbers mean other processes. */
bool self_owns_proc(void);
/* Whether some of the host's processes have no number here. */
bool self_in_pid_namespace(void);
/* Whether some of the host's uids have no number here. */
bool self_in_user_namespace(void);
