// What ran on each CPU, with the marked waits under it.
"use strict";

/** Shared among the CPUs, though each may have the least. */
const WAIT_ROWS_IN_ALL = 20;
const LEAST_WAIT_ROWS = 3;
const CPUS_IN_GROUP = 8;
const NARROWEST_VIEW_NS = 1000;
/** The y axis counts in these, which are pixels unless the lanes have to be squeezed. */
const RUNNING_HEIGHT = 22;
const WAIT_HEIGHT = 15;
const LANE_GAP = 7;
const TALLEST = 620;

/** @param {Wait} wait */
function endOf(wait)
{
    return wait.start_ns + wait.delay_ns;
}

/** @param {PackedCloseUp} packed @param {(string|null)[]} names */
function unpackSlices(packed, names)
{
    const numbers = numbersIn(packed.slices), slices = [];
    for (let at = 0, end_ns = packed.start_ns; at < numbers.length; at += 3) {
        const start_ns = end_ns + numbers[at];
        end_ns = start_ns + numbers[at + 1];
        slices.push({start_ns, end_ns, name : names[numbers[at + 2]]});
    }
    return slices;
}

/**
 * Most are never looked at, so each is unpacked when it first is.
 * @param {Map<number, Lane>} lanes
 */
function readCloseUps(lanes)
{
    /** @type {(string|null)[]} */
    const names = [ null ];
    for (const packed of readBlock("close-ups")) {
        names.push(...packed.new_names.map(({name}) => name));
        /** @type {Slice[]|undefined} */
        let unpacked;
        const slices = () => unpacked = unpacked ?? unpackSlices(packed, names);
        const {cpu, start_ns, end_ns} = packed;
        lanes.get(cpu)?.closeUps.push({start_ns, end_ns, slices});
    }
}

/**
 * Waits that overlap get rows of their own, while there is room.
 * @param {Wait[]} waits by start
 */
function readLanes(waits)
{
    /** @type {Map<number, Lane>} */
    const lanes = new Map();
    const add = (/** @type {number} */ cpu, /** @type {number[]} */ load) =>
        lanes.set(cpu, {cpu, top : 0, load, closeUps : [], waitRows : []});
    for (const {cpu, busy_percent} of readBlock("load"))
        add(cpu, numbersIn(busy_percent));
    readCloseUps(lanes);
    for (const wait of waits) {
        if (wait.cpu === null)
            continue;
        if (!lanes.has(wait.cpu))
            add(wait.cpu, []);
        const rows = lanes.get(wait.cpu)?.waitRows ?? [];
        const ends = rows.map(row => endOf(row[row.length - 1]));
        const free = ends.findIndex(end => end <= wait.start_ns);
        if (free < 0 && rows.length < Math.max(WAIT_ROWS_IN_ALL / lanes.size, LEAST_WAIT_ROWS))
            rows.push([ wait ]);
        else
            rows[free < 0 ? ends.indexOf(Math.min(...ends)) : free].push(wait);
    }
    return [...lanes.values() ].sort((a, b) => a.cpu - b.cpu);
}

/**
 * Sets the top of each, and returns the height of all.
 * @param {Lane[]} lanes
 */
function stackLanes(lanes)
{
    let top = 0;
    for (const lane of lanes) {
        lane.top = top;
        top += RUNNING_HEIGHT + lane.waitRows.length * WAIT_HEIGHT + LANE_GAP;
    }
    return Math.max(top, 1);
}

class Timeline
{
    /**
     * @param {Summary} summary
     * @param {Wait[]} waits longest first
     * @param {{selected: (wait: Wait) => void, moved: () => void}} listener
     */
    constructor(summary, waits, listener)
    {
        this.summary = summary;
        this.waits = waits;
        this.listener = listener;
        this.inOrder = [...waits ].sort((a, b) => a.start_ns - b.start_ns);
        this.lanes = this.shown = readLanes(this.inOrder);
        this.depth = stackLanes(this.shown);
        this.spanNs = Math.max(summary.span_ns, NARROWEST_VIEW_NS);
        this.from = 0;
        this.to = this.spanNs;
        /** @type {Wait|null} */
        this.selected = null;
        this.menu = /** @type {HTMLSelectElement} */ (byId("cpu-group"));
        const cpuAxis = axis({
            size : AXIS_WIDTH,
            grid : {show : false},
            ticks : {show : false},
            splits : () => this.labelled().map(lane => lane.top + RUNNING_HEIGHT / 2),
            values : () => this.labelled().map(lane => `CPU ${lane.cpu}`),
        });
        const options = {
            height : this.height(),
            scales : {
                x : {time : false, range : () => range(this.from, this.to)},
                y : {dir : /** @type {-1} */ (-1), range : () => range(0, this.depth)},
            },
            axes : [ timeAxis(), cpuAxis ],
            hooks : {draw : [ clipped(chart => this.draw(chart)) ]},
        };
        /** @type {uPlot} */
        this.chart = makeChart(byId("timeline"), options, (ns, y) => this.hover(ns, y));
        followMouse(this.chart, (ns, y) => this.select(this.waitAt(ns, y)),
                    (from, to) => this.zoomTo(from, to));
        this.offerGroups();
        this.followControls();
    }

    height()
    {
        return 34 + Math.min(this.depth, TALLEST);
    }

    labelled()
    {
        return this.shown.filter((_, at) => at % Math.ceil(this.shown.length / 24) === 0);
    }

    offerGroups()
    {
        this.menu.hidden = this.depth <= TALLEST;
        this.menu.append(new Option("All CPUs"));
        for (let at = 0; at < this.lanes.length; at += CPUS_IN_GROUP) {
            const last = this.lanes[Math.min(at + CPUS_IN_GROUP, this.lanes.length) - 1];
            this.menu.append(new Option(`CPUs ${this.lanes[at].cpu} to ${last.cpu}`));
        }
        this.menu.addEventListener("change", () => this.showGroup(this.menu.selectedIndex));
    }

    /** @param {number} group from 1; 0 is all */
    showGroup(group)
    {
        this.menu.selectedIndex = group;
        this.shown = group ? this.lanes.slice((group - 1) * CPUS_IN_GROUP, group * CPUS_IN_GROUP)
                           : this.lanes;
        this.depth = stackLanes(this.shown);
        this.chart.setSize({width : this.chart.width, height : this.height()});
        this.zoomTo(this.from, this.to);
    }

    followControls()
    {
        const actions = [
            {id : "pan-left", keys : [ "ArrowLeft", "a" ], act : () => this.pan(-0.25)},
            {id : "pan-right", keys : [ "ArrowRight", "d" ], act : () => this.pan(0.25)},
            {id : "zoom-in", keys : [ "+", "=", "w" ], act : () => this.zoomBy(0.5)},
            {id : "zoom-out", keys : [ "-", "s" ], act : () => this.zoomBy(2)},
            {id : "zoom-all", keys : [ "0" ], act : () => this.zoomTo(0, this.spanNs)},
            {keys : [ "n" ], act : () => this.step(1)},
            {keys : [ "p" ], act : () => this.step(-1)},
        ];
        for (const {id, act} of actions)
            if (id)
                byId(id).addEventListener("click", act);
        byId("timeline").addEventListener("keydown", event => {
            const action = actions.find(({keys}) => keys.includes(event.key));
            if (!action || event.ctrlKey || event.metaKey || event.altKey)
                return;
            event.preventDefault();
            action.act();
        });
        this.chart.over.addEventListener("wheel", event => this.turnWheel(event),
                                         {passive : false});
    }

    /**
     * A plain turn is left to scroll the page.
     * @param {WheelEvent} event
     */
    turnWheel(event)
    {
        if (event.ctrlKey || event.metaKey)
            this.zoomBy(2 ** clamp(event.deltaY / 100, -1, 1), placeOf(this.chart, event)[0]);
        else if (Math.abs(event.deltaX) > Math.abs(event.deltaY))
            this.pan(event.deltaX / this.chart.over.clientWidth);
        else
            return;
        event.preventDefault();
    }

    /** @param {number} from @param {number} to */
    zoomTo(from, to)
    {
        const width = clamp(to - from, NARROWEST_VIEW_NS, this.spanNs);
        this.from = clamp((from + to - width) / 2, 0, this.spanNs - width);
        this.to = this.from + width;
        this.chart.setScale("x", {min : this.from, max : this.to});
        byId("range").textContent = `${duration(width)} shown, from ` +
                                    `${traceClock(this.summary, this.from)} on the trace's clock`;
        this.listener.moved();
    }

    /** @param {number} factor */
    zoomBy(factor, aroundNs = (this.from + this.to) / 2)
    {
        this.zoomTo(aroundNs - (aroundNs - this.from) * factor,
                    aroundNs + (this.to - aroundNs) * factor);
    }

    /** @param {number} screens */
    pan(screens)
    {
        const ns = (this.to - this.from) * screens;
        this.zoomTo(this.from + ns, this.to + ns);
    }

    /** @param {number} direction */
    step(direction)
    {
        const at = this.selected ? this.inOrder.indexOf(this.selected) + direction : 0;
        if (this.inOrder[at])
            this.reveal(this.inOrder[at]);
    }

    /** @param {Wait|undefined} wait */
    select(wait)
    {
        if (!wait)
            return;
        this.selected = wait;
        this.chart.redraw(false);
        this.listener.selected(wait);
    }

    /** @param {Wait} wait */
    reveal(wait)
    {
        const at = this.lanes.findIndex(lane => lane.cpu === wait.cpu);
        if (!this.menu.hidden && at >= 0)
            this.showGroup(Math.floor(at / CPUS_IN_GROUP) + 1);
        this.zoomTo(wait.start_ns - wait.delay_ns / 2, endOf(wait) + wait.delay_ns / 2);
        this.select(wait);
    }

    /** @param {number} y */
    laneAt(y)
    {
        return this.shown.filter(lane => lane.top <= y).pop();
    }

    /**
     * In that row if any is, or else anywhere in the lane.
     * @param {number} ns
     * @param {number} y
     */
    waitAt(ns, y)
    {
        const {top, waitRows : rows} = this.laneAt(y) ?? {top : 0, waitRows : []};
        const pointed = rows[Math.floor((y - top - RUNNING_HEIGHT) / WAIT_HEIGHT)] ?? [];
        const slackNs = 3 * (this.to - this.from) / this.chart.over.clientWidth;
        /**
         * The last is the one drawn on top.
         * @param {Wait[]} waits
         * @param {number} slack
         */
        const near = (waits, slack) =>
            waits.filter(wait => wait.start_ns - slack <= ns && ns <= endOf(wait) + slack).pop();
        return near(pointed, 0) ?? near(pointed, slackNs) ?? near(rows.flat(), slackNs);
    }

    /** @param {number} ns @param {number} y */
    hover(ns, y)
    {
        const lane = this.laneAt(y), wait = this.waitAt(ns, y);
        this.chart.over.classList.toggle("on-wait", wait !== undefined);
        if (!lane)
            return "";
        if (y - lane.top > RUNNING_HEIGHT)
            return wait ? `${wait.name} waited ${duration(wait.delay_ns)}` : "";
        const covers = (/** @type {CloseUp|Slice} */ span) =>
            span.start_ns <= ns && ns < span.end_ns;
        const slice = lane.closeUps.find(covers)?.slices().find(covers);
        if (slice)
            return `${slice.name ?? "idle"}\n` +
                   `${duration(slice.end_ns - slice.start_ns)} on CPU ${lane.cpu}`;
        const busy = lane.load[Math.floor(ns / this.summary.column_ns)];
        return busy >= 0 ? `CPU ${lane.cpu} was ${busy}% busy over ` +
                               `${duration(this.summary.column_ns)}\nNo slice is kept here.`
                         : `The trace does not show CPU ${lane.cpu} here.`;
    }

    /** @param {uPlot} chart */
    draw(chart)
    {
        const painter = new LanePainter(chart, this);
        this.shown.forEach(lane => painter.paint(lane));
        if (this.selected)
            painter.paintGuides(this.selected);
    }
}
