# `cgperf serve` on every node, for Prometheus and for `kubectl cgperf`.
# See docs/guides/kubernetes.md.
apiVersion: v1
kind: Namespace
metadata:
  name: cgperf
  labels:
    # No stricter level allows the host's PID namespace, or these capabilities.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cgperf
  namespace: cgperf
  labels:
    app.kubernetes.io/name: cgperf
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cgperf
      app.kubernetes.io/component: collector
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cgperf
        app.kubernetes.io/component: collector
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "19464"
    spec:
      # The node's processes: the viewers, those that are profiled, and the files below /proc/1/root.
      hostPID: true
      # It never talks to the API server.
      automountServiceAccountToken: false
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: cgperf
          # From `make image`. Put your registry in place of localhost.
          image: localhost/cgperf:0.1.0
          args: [serve, --listen, "[::]:19464", --host-root, /proc/1/root]
          ports:
            - name: metrics
              containerPort: 19464
          readinessProbe:
            tcpSocket:
              port: metrics
          # A collector that waits for a CPU holds up every viewer. So it asks for more than it
          # uses, which is its weight on a full node, and has no CPU limit.
          resources:
            requests:
              cpu: 100m
              memory: 64Mi
            limits:
              memory: 512Mi
          securityContext:
            # Viewers trust no collector but root's.
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add:
                # Counters and hooks. Debian's and Ubuntu's perf_event_paranoid take no less.
                - SYS_ADMIN
                # Names, through /proc/1/root, and the viewers' credentials.
                - SYS_PTRACE
                # Only for the function view: others' files, kernel symbols, ring buffers, and a
                # reader of symbols that runs as nobody.
                - DAC_READ_SEARCH
                - SYSLOG
                - IPC_LOCK
                - SETUID
                - SETGID
                - KILL
            seccompProfile:
              type: RuntimeDefault
            # The default profiles forbid looking at any process outside the container.
            appArmorProfile:
              type: Unconfined
            seLinuxOptions:
              type: spc_t
          volumeMounts:
            - name: cgroups
              mountPath: /sys/fs/cgroup
              readOnly: true
            - name: socket
              mountPath: /run/cgperf
            - name: relay
              mountPath: /tmp
      volumes:
        # A container that is not privileged would otherwise see only its own cgroup.
        - name: cgroups
          hostPath:
            path: /sys/fs/cgroup
            type: Directory
        # So that a cgperf on the node itself shares these counters.
        - name: socket
          hostPath:
            path: /run/cgperf
            type: DirectoryOrCreate
        # What `kubectl cgperf` saves passes through here.
        - name: relay
          emptyDir: {}
