// The page's data, as findings.c and timeline.c write it. Lists of numbers come as one string.

interface Summary {
    title: string;
    source: string|null;
    filters: string;
    format: string;
    kernel: string;
    version: string;
    verdict: string;
    inconclusive: boolean;
    trust: string;
    doubtful: boolean;
    start_s: number;
    start_ns: number;
    wall_ms: number|null;
    span_ns: number;
    column_ns: number;
    slow_ns: number;
    cpus: number;
    victims: number;
    culprits: number;
    slow_waits: number;
    total_ns: number;
    slow_total_ns: number;
}

interface Victim {
    serial: number;
    tid: number;
    name: string;
    cgroup: string|null;
    count: number;
    p99_ns: number;
    max_ns: number;
    total_ns: number;
    starved: boolean;
    verdict: string;
    brief: string;
    evidence: string;
    cause_ns: string;
    advice: string;
    command: string|null;
}

interface Share {
    name: string;
    cause: string;
    ns: number;
}

interface Culprit extends Share {
    cgroup: string|null;
    policy: string|null;
    slow_ns: number;
    longest_ns: number;
    runtime_ns: number|null;
}

interface Histogram {
    name: string;
    count: number;
    p50_ns: number|null;
    p99_ns: number|null;
    max_ns: number;
    counts: string;
}

interface Wait {
    serial: number;
    tid: number;
    name: string;
    cpu: number|null;
    start_ns: number;
    delay_ns: number;
    kind: string;
    waker: string|null;
    slow: boolean;
    open: boolean;
    sampled: boolean;
    inferred: boolean;
    shares: Share[];
    account: string|null;
}

interface PackedCloseUp {
    cpu: number;
    start_ns: number;
    end_ns: number;
    new_names: {name: string}[];
    slices: string;
}

interface Blocks {
    "summary": Summary;
    "victims": Victim;
    "culprits": Culprit;
    "histograms": Histogram;
    "heat": {counts: string};
    "load": {cpu: number, busy_percent: string};
    "waits": Wait;
    "close-ups": PackedCloseUp;
    "end": {every_slice: boolean};
}

// What the page makes of it.

interface Slice {
    start_ns: number;
    end_ns: number;
    name: string|null; // null when idle
}

interface CloseUp {
    start_ns: number;
    end_ns: number;
    slices: () => Slice[];
}

interface Lane {
    cpu: number;
    top: number;
    load: number[];
    closeUps: CloseUp[];
    waitRows: Wait[][];
}

interface Column<Row> {
    title: string;
    style?: "number"|"prose"|"graphic";
    cell: (row: Row) => Node | string;
}
