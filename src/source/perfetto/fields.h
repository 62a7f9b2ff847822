#pragma once

/* Field numbers from Perfetto's protos/perfetto/trace, one enum a message. */

enum {
    TRACE_PACKET = 1
};

/* TracePacket */
enum {
    PACKET_FTRACE_EVENTS = 1,
    PACKET_PROCESS_TREE = 2,
    PACKET_CLOCK_SNAPSHOT = 6,
    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_TRACE_CONFIG = 33,
    PACKET_FTRACE_STATS = 34,
    PACKET_TRACE_STATS = 35,
    PACKET_PREVIOUS_DROPPED = 42,
    PACKET_SYSTEM_INFO = 45,
    PACKET_DEFLATED = 50,
    PACKET_TRACK_DESCRIPTOR = 60,
    PACKET_MACHINE_ID = 98,
    PACKET_ZSTD = 133,
};

/* FtraceEventBundle */
enum {
    BUNDLE_CPU = 1,
    BUNDLE_EVENT = 2,
    BUNDLE_LOST_EVENTS = 3,
    BUNDLE_COMPACT_SCHED = 4,
    BUNDLE_FTRACE_CLOCK = 5,
    BUNDLE_FTRACE_TIMESTAMP = 6,
    BUNDLE_BOOT_TIMESTAMP = 7,
    BUNDLE_ERROR = 8,
    BUNDLE_LAST_READ_TIMESTAMP = 9,
    BUNDLE_PREVIOUS_END_TIMESTAMP = 10,
};

enum ftrace_clock {
    FTRACE_CLOCK_BOOT,
    FTRACE_CLOCK_UNKNOWN,
    FTRACE_CLOCK_GLOBAL,
    FTRACE_CLOCK_LOCAL,
    FTRACE_CLOCK_MONO_RAW,
};

/* FtraceEventBundle.CompactSched */
enum {
    COMPACT_SWITCH_TIMESTAMP = 1,
    COMPACT_SWITCH_PREV_STATE = 2,
    COMPACT_SWITCH_NEXT_PID = 3,
    COMPACT_SWITCH_NEXT_PRIO = 4,
    COMPACT_INTERN_TABLE = 5,
    COMPACT_SWITCH_NEXT_COMM_INDEX = 6,
    COMPACT_WAKING_TIMESTAMP = 7,
    COMPACT_WAKING_PID = 8,
    COMPACT_WAKING_TARGET_CPU = 9,
    COMPACT_WAKING_PRIO = 10,
    COMPACT_WAKING_COMM_INDEX = 11,
    COMPACT_WAKING_COMMON_FLAGS = 12,
};

/* FtraceEvent */
enum {
    FTRACE_TIMESTAMP = 1,
    FTRACE_PID = 2,
    FTRACE_PRINT = 3,
    FTRACE_SCHED_SWITCH = 4,
    FTRACE_COMMON_FLAGS = 5,
    FTRACE_SCHED_WAKEUP = 17,
    FTRACE_SCHED_WAKING = 20,
    FTRACE_IPI_ENTRY = 21,
    FTRACE_IPI_EXIT = 22,
    FTRACE_SOFTIRQ_ENTRY = 24,
    FTRACE_SOFTIRQ_EXIT = 25,
    FTRACE_IRQ_HANDLER_ENTRY = 36,
    FTRACE_IRQ_HANDLER_EXIT = 37,
    FTRACE_SCHED_WAKEUP_NEW = 114,
    FTRACE_TASK_NEWTASK = 235,
    FTRACE_TASK_RENAME = 236,
    FTRACE_SCHED_PROCESS_EXEC = 237,
    FTRACE_SCHED_PROCESS_EXIT = 238,
    FTRACE_SCHED_PROCESS_FORK = 239,
    FTRACE_SCHED_PI_SETPRIO = 353,
    FTRACE_SCHED_MIGRATE_TASK = 491,
    FTRACE_LOCAL_TIMER_ENTRY = 559,
    FTRACE_LOCAL_TIMER_EXIT = 560,
};

enum {
    SWITCH_PREV_COMM = 1,
    SWITCH_PREV_PID = 2,
    SWITCH_PREV_PRIO = 3,
    SWITCH_PREV_STATE = 4,
    SWITCH_NEXT_COMM = 5,
    SWITCH_NEXT_PID = 6,
    SWITCH_NEXT_PRIO = 7,
};

/* sched_waking, sched_wakeup and sched_wakeup_new */
enum {
    WAKE_COMM = 1,
    WAKE_PID = 2,
    WAKE_PRIO = 3,
    WAKE_SUCCESS = 4,
    WAKE_TARGET_CPU = 5
};
enum {
    MIGRATE_COMM = 1,
    MIGRATE_PID = 2,
    MIGRATE_ORIG_CPU = 4,
    MIGRATE_DEST_CPU = 5
};
enum {
    NEWTASK_PID = 1,
    NEWTASK_COMM = 2,
    NEWTASK_CLONE_FLAGS = 3
};
#define CLONE_THREAD_FLAG 0x10000
enum {
    RENAME_PID = 1,
    RENAME_NEWCOMM = 3
};
enum {
    EXEC_PID = 2,
    EXEC_OLD_PID = 3
};
enum {
    EXIT_COMM = 1,
    EXIT_PID = 2,
    EXIT_TGID = 3
};
enum {
    PRINT_TEXT = 2
};
enum {
    FORK_PARENT_PID = 2,
    FORK_CHILD_COMM = 3,
    FORK_CHILD_PID = 4
};
enum {
    SETPRIO_NEWPRIO = 2,
    SETPRIO_OLDPRIO = 3,
    SETPRIO_PID = 4
};
/* A softirq has only the number, and an IPI only its reason. */
enum {
    IRQ_NUMBER = 1,
    IRQ_NAME = 2,
    IPI_REASON = 1
};

/* ProcessTree, and its Process and Thread */
enum {
    TREE_PROCESS = 1,
    TREE_THREAD = 2,
    TREE_COLLECTION_END_TIMESTAMP = 3
};
enum {
    PROCESS_PID = 1,
    PROCESS_PARENT_PID = 2,
    PROCESS_CMDLINE = 3
};
enum {
    TREE_THREAD_TID = 1,
    TREE_THREAD_NAME = 2,
    TREE_THREAD_TGID = 3
};

/* ClockSnapshot, its Clock, and the ids of clocks */
enum {
    SNAPSHOT_CLOCK = 1
};
enum {
    SNAPSHOT_CLOCK_ID = 1,
    SNAPSHOT_CLOCK_TIMESTAMP = 2
};
enum {
    BUILTIN_CLOCK_REALTIME = 1,
    BUILTIN_CLOCK_MONOTONIC_RAW = 5,
    BUILTIN_CLOCK_BOOTTIME = 6
};

/* SystemInfo and Utsname */
enum {
    SYSTEM_UTSNAME = 1,
    SYSTEM_NUM_CPUS = 8
};
enum {
    UTSNAME_SYSNAME = 1,
    UTSNAME_RELEASE = 3
};

/* FtraceStats, its phases, and FtraceCpuStats */
enum {
    FTRACE_STATS_PHASE = 1,
    FTRACE_STATS_CPU = 2
};
enum {
    PHASE_START_OF_TRACE = 1,
    PHASE_END_OF_TRACE = 2
};
enum {
    CPU_STATS_CPU = 1,
    CPU_STATS_OVERRUN = 3,
    CPU_STATS_COMMIT_OVERRUN = 4,
    CPU_STATS_DROPPED_EVENTS = 8,
};

/* TraceStats and its BufferStats */
enum {
    TRACE_STATS_BUFFER = 1
};
enum {
    BUFFER_CHUNKS_OVERWRITTEN = 3,
    BUFFER_CHUNKS_DISCARDED = 18
};

/* TraceConfig, its DataSource, that one's DataSourceConfig, and FtraceConfig */
enum {
    CONFIG_DATA_SOURCE = 2
};
enum {
    DATA_SOURCE_CONFIG = 1
};
enum {
    SOURCE_CONFIG_NAME = 1,
    SOURCE_CONFIG_FTRACE = 100
};
enum {
    FTRACE_CONFIG_EVENT = 1,
    FTRACE_CONFIG_TID = 35,
    FTRACE_CONFIG_CPU_MASK = 37
};

/* TrackDescriptor, TrackEvent, its types, and DebugAnnotation */
enum {
    TRACK_UUID = 1,
    TRACK_NAME = 2,
    TRACK_PARENT_UUID = 5
};
enum {
    TRACK_EVENT_ANNOTATION = 4,
    TRACK_EVENT_TYPE = 9,
    TRACK_EVENT_TRACK_UUID = 11,
    TRACK_EVENT_NAME = 23,
};
enum {
    SLICE_BEGIN = 1,
    SLICE_END = 2,
    INSTANT = 3
};
enum {
    ANNOTATION_INT = 4,
    ANNOTATION_STRING = 6,
    ANNOTATION_NAME = 10,
    ANNOTATION_ENTRY = 11,
    ANNOTATION_ELEMENT = 12,
};
