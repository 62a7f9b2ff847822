// The parts of the page that are text and tables.
"use strict";

/** In the order of a victim's `cause_ns`. */
const CAUSES = [ "throttled", "irq", "softirq", "task", "idle", "unknown" ];
const FIRST_ROWS = 10;
const LONGEST_LISTED = 100;

/** @param {string} term @param {...(Node|string)} description */
function entry(term, ...description)
{
    return [ element("dt", "", term), element("dd", "", ...description) ];
}

/** @param {Share[]} shares @param {number} whole_ns */
function bar(shares, whole_ns)
{
    const parts = shares.map(share => {
        const part = element("span", "");
        part.style.width = `${100 * share.ns / Math.max(whole_ns, 1)}%`;
        part.style.background = shareColour(share);
        part.title = `${share.name || share.cause}: ${duration(share.ns)}`;
        return part;
    });
    return element("span", "bar", ...parts);
}

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {number} total how many there were, before the page left some out
 */
function table(columns, rows, total = rows.length)
{
    const heads = columns.map(({title, style}) => element("th", style ?? "", title));
    const body = element("tbody", "");
    const add = (/** @type {Row[]} */ some) => body.append(...some.map(
        row => element("tr", "",
                       ...columns.map(({style, cell}) => element("td", style ?? "", cell(row))))));
    add(rows.slice(0, FIRST_ROWS));
    const head = element("thead", "", element("tr", "", ...heads));
    const scroller = element("div", "scroller", element("table", "", head, body));
    const more = button("", () => {
        add(rows.slice(FIRST_ROWS));
        more.replaceWith(total > rows.length ? element("p", "muted",
                                                       `${counted(total - rows.length)} more are ` +
                                                           "not in this page.")
                                             : "");
    }, `Show ${counted(rows.length - FIRST_ROWS)} more`);
    return element("div", "", scroller, rows.length > FIRST_ROWS ? more : "");
}

/** @param {Victim} victim */
function adviceFor(victim)
{
    return [
        ...entry("Evidence", victim.evidence),
        ...entry("Try", victim.advice, victim.command ? element("code", "", victim.command) : ""),
    ];
}

/** @param {Summary} summary @param {Victim|undefined} worst */
function showVerdict(summary, worst)
{
    document.title = `${summary.title} - schedwhy report`;
    byId("title").textContent = summary.title;
    const began = summary.wall_ms === null ? null : new Date(summary.wall_ms).toJSON();
    byId("about").textContent = [
        duration(summary.span_ns) + (summary.format === "live" ? "" : ` of ${summary.format}`),
        counted(summary.cpus, "CPU"),
        summary.kernel && `kernel ${summary.kernel}`,
        began && `${began.replace("T", " ").replace(/\..*/, "")} UTC`,
        summary.filters && `victims chosen by${summary.filters}`,
    ].filter(Boolean).join(" \u00b7 ");
    const calm = summary.inconclusive ? "inconclusive" : "healthy";
    byId("verdict").classList.toggle(calm, !worst);
    byId("verdict-name").textContent = `Verdict: ${worst?.verdict.replace("_", " ") ?? calm}`;
    byId("verdict-text").textContent = summary.verdict;
    byId("verdict-notes")
        .append(
            ...(worst ? adviceFor(worst) : []),
            ...entry("Trust", element("span", summary.doubtful ? "doubtful" : "", summary.trust)));
    byId("footer").textContent = `Made by schedwhy ${summary.version}. A wait that was still ` +
                                 "open at the end counts, with its length so far.";
}

/** @param {Summary} summary @param {Histogram} all */
function showFigures(summary, all)
{
    const figures = [
        [ "Waits", counted(all.count) ],
        [ "Slow waits", counted(summary.slow_waits) ],
        [ "Victims", counted(summary.victims) ],
        [ "Median wait", duration(all.p50_ns) ],
        [ "p99 wait", duration(all.p99_ns) ],
        [ "Longest wait", duration(all.count ? all.max_ns : null) ],
    ];
    byId("figures").append(
        ...figures.map(([ term, value ]) => element("div", "", ...entry(term, value))));
}

/**
 * Its name, which opens a row with the evidence and the remedy.
 * @param {Victim} victim
 */
function victimOpener(victim)
{
    const cell = element("td", "prose", element("dl", "", ...adviceFor(victim)));
    const details = element("tr", "details", cell);
    const opener = button("link", () => {
        const row = opener.closest("tr");
        cell.colSpan = row?.cells.length ?? 1;
        if (details.isConnected)
            details.remove();
        else
            row?.after(details);
        opener.setAttribute("aria-expanded", String(details.isConnected));
    }, victim.name);
    opener.setAttribute("aria-expanded", "false");
    return opener;
}

/**
 * @template {{cgroup: string|null}} Row
 * @param {Row[]} rows
 * @returns {Column<Row>[]}
 */
function cgroupColumn(rows)
{
    return rows.some(row => row.cgroup) ? [ {title : "Cgroup", cell : row => row.cgroup ?? ""} ]
                                        : [];
}

/** @param {Summary} summary @param {Victim[]} victims @param {Timeline} timeline */
function showVictims(summary, victims, timeline)
{
    /** @param {Victim} victim */
    const longest = victim => {
        const wait = timeline.waits.find(({serial}) => serial === victim.serial);
        if (wait?.delay_ns !== victim.max_ns)
            return duration(victim.max_ns);
        const link = button("link", () => {
            timeline.reveal(wait);
            byId("timeline").focus({preventScroll : true});
            byId("timeline-section").scrollIntoView();
        }, duration(victim.max_ns));
        link.title = "Show it on the timeline";
        return link;
    };
    /** @param {Victim} victim */
    const causes = victim => {
        const lengths = numbersIn(victim.cause_ns);
        return bar(lengths.map((ns, at) => ({name : "", cause : CAUSES[at], ns})),
                   lengths.reduce((sum, ns) => sum + ns));
    };
    /** @type {Column<Victim>[]} */
    const columns = [
        {title : "Thread", cell : victimOpener},
        ...cgroupColumn(victims),
        {title : "Waits", style : "number", cell : victim => counted(victim.count)},
        {title : "p99", style : "number", cell : victim => duration(victim.p99_ns)},
        {title : "Longest", style : "number", cell : longest},
        {title : "Total", style : "number", cell : victim => duration(victim.total_ns)},
        {title : "By cause", style : "graphic", cell : causes},
        {
            title : "Main cause",
            style : "prose",
            cell : victim => (victim.starved ? "starved: " : "") + victim.brief
        },
    ];
    byId("victims").append(victims.length ? table(columns, victims, summary.victims)
                                          : "No thread was affected.");
    byId("cause-legend")
        .append(...CAUSES.filter((_, at) => victims.some(victim => numbersIn(victim.cause_ns)[at]))
                    .map(cause => {
                        const swatch = element("i", "swatch");
                        swatch.style.background = shareColour({name : "", cause, ns : 0});
                        return element("span", "", swatch, cause);
                    }));
}

/** @param {Summary} summary @param {Culprit[]} culprits */
function showCulprits(summary, culprits)
{
    const {total_ns, slow_total_ns, span_ns} = summary;
    /** @type {Column<Culprit>[]} */
    const columns = [
        {title : "Culprit", cell : row => row.name},
        ...cgroupColumn(culprits),
        {title : "Policy", cell : row => row.policy ?? ""},
        {title : "Caused", style : "number", cell : row => duration(row.ns)},
        {title : "Share", style : "number", cell : row => percent(row.ns, total_ns)},
        {title : "", style : "graphic", cell : row => bar([ row ], total_ns)},
        {
            title : "Of slow waits",
            style : "number",
            cell : row => slow_total_ns ? percent(row.slow_ns, slow_total_ns) : ""
        },
        {title : "Longest run", style : "number", cell : row => duration(row.longest_ns)},
        {
            title : "Own CPU",
            style : "number",
            cell : row => row.runtime_ns === null ? "" : percent(row.runtime_ns, span_ns)
        },
    ];
    byId("culprits")
        .append(culprits.length ? table(columns, culprits, summary.culprits)
                                : "Nothing delayed any thread.");
}

/** @param {Summary} summary @param {Wait} wait */
function circumstances(summary, wait)
{
    const verb = wait.kind === "new" ? "Created" : "Woken";
    const start = wait.kind === "preempt" ? "It left the CPU still runnable"
                  : wait.waker            ? `${verb} by ${wait.waker}`
                                          : verb;
    return `${start} at ${traceClock(summary, wait.start_ns)}.` +
           (wait.open ? " It was still waiting when the trace ended." : "") +
           (wait.inferred ? " Which CPU it was queued on is inferred from where it ran." : "") +
           (wait.sampled ? " The queue was very long, so its causes are estimated." : "");
}

/** @param {Summary} summary @param {Wait} wait */
function showWait(summary, wait)
{
    const rest_ns = wait.shares.reduce((left, share) => left - share.ns, wait.delay_ns);
    const rest = rest_ns > 0 ? [ {name : "all others", cause : "unknown", ns : rest_ns} ] : [];
    /** @type {Column<Share>[]} */
    const columns = [
        {title : "Cause", cell : share => share.name},
        {title : "Time", style : "number", cell : share => duration(share.ns)},
        {title : "Share", style : "number", cell : share => percent(share.ns, wait.delay_ns)},
        {title : "", style : "graphic", cell : share => bar([ share ], wait.delay_ns)},
    ];
    const heading = `${wait.name} waited ${duration(wait.delay_ns)}` +
                    (wait.cpu === null ? "" : ` on CPU ${wait.cpu}`);
    byId("wait").replaceChildren(element("h3", "", heading),
                                 element("p", "muted", circumstances(summary, wait)),
                                 table(columns, [...wait.shares, ...rest ]));

    const account = byId("account"), wasOpen = account.querySelector("details")?.open ?? false;
    account.replaceChildren();
    if (wait.account) {
        const details = element("details", "", element("summary", "", "The full explanation"),
                                element("pre", "", wait.account));
        details.open = wasOpen;
        account.append(details);
    } else if (summary.source) {
        const middle = traceClock(summary, wait.start_ns + wait.delay_ns / 2);
        account.append(element(
            "code", "", `schedwhy explain --tid ${wait.tid} --at ${middle} ${summary.source}`));
    }
}

/**
 * Returns what marks one of them as selected.
 * @param {Timeline} timeline
 */
function listLongest(timeline)
{
    const waits = timeline.waits.slice(0, LONGEST_LISTED);
    const list = /** @type {HTMLSelectElement} */ (byId("longest"));
    list.append(...waits.map(wait => new Option(`${duration(wait.delay_ns)} \u00b7 ${wait.name}`)));
    list.addEventListener("change", () => timeline.reveal(waits[list.selectedIndex]));
    return (/** @type {Wait} */ selected) => list.selectedIndex = waits.indexOf(selected);
}

/** @param {Summary} summary @param {Wait[]} waits @param {boolean} everySlice */
function showCoverage(summary, waits, everySlice)
{
    const marked = waits.filter(wait => wait.slow).length;
    byId("coverage").textContent =
        (marked < summary.slow_waits ? `The worst ${counted(marked)} of ${
                                           counted(summary.slow_waits)} slow waits are marked. `
                                     : "") +
        (everySlice ? ""
                    : "Slices are kept only around the worst waits: make a report with --time " +
                          "to see all of a shorter stretch.");
}
