// What the charts share, the heat map and the histograms.
"use strict";

const AXIS_WIDTH = 60;
const CHART_FONT = "system-ui, 'Liberation Sans', sans-serif";

/** @type {uPlot[]} */
const allCharts = [];

/** @param {uPlot.Axis} settings @returns {uPlot.Axis} */
function axis(settings)
{
    return {
        stroke : () => themed("muted"),
        font : `11px ${CHART_FONT}`,
        grid : {stroke : () => themed("line"), width : 1},
        ticks : {stroke : () => themed("line"), width : 1, size : 4},
        gap : 3,
        ...settings,
    };
}

/** Seconds from the start, with as many decimals as tell the ticks apart. */
function timeAxis()
{
    return axis({
        size : 26,
        space : 96,
        values : (_chart, splits, _axis, _space, step) => splits.map(
            ns => `${(ns / 1e9).toFixed(clamp(Math.ceil(9 - Math.log10(step) - 1e-9), 0, 9))} s`),
        incrs : Array.from({length : 57}, (_, i) => [1, 2, 5][i % 3] * 10 ** Math.floor(i / 3)),
    });
}

/**
 * A chart that follows its container's width. Its `draw` hook paints the data.
 * @param {HTMLElement} container
 * @param {Partial<uPlot.Options> & {height: number}} options
 * @param {(x: number, y: number) => string} describe the tip for a place, in the axes' units
 */
function makeChart(container, options, describe)
{
    /** @type {uPlot.Options} */
    const settings = {
        width : container.clientWidth,
        legend : {show : false},
        padding : [ 8, 22, 0, 0 ],
        series : [ {}, {paths : () => null, points : {show : false}} ],
        cursor : {
            y : false,
            points : {show : false},
            drag : {x : true, y : false, setScale : false, dist : 4},
            bind : {dblclick : () => null},
        },
        ...options,
    };
    const chart = new uPlot(settings, [ [ 0, 1 ], [ 0, 1 ] ], container);
    new ResizeObserver(() => {
        if (container.clientWidth !== chart.width)
            chart.setSize({width : container.clientWidth, height : chart.height});
    }).observe(container);
    chart.over.addEventListener("mousemove",
                                event => showTip(event, describe(...placeOf(chart, event))));
    chart.over.addEventListener("mouseleave", event => showTip(event, ""));
    allCharts.push(chart);
    return chart;
}

/** @param {uPlot} chart @param {MouseEvent} event @returns {[number, number]} */
function placeOf(chart, event)
{
    const box = chart.over.getBoundingClientRect();
    return [
        chart.posToVal(event.clientX - box.left, "x"), chart.posToVal(event.clientY - box.top, "y")
    ];
}

/**
 * @param {uPlot} chart
 * @param {(x: number, y: number) => void} onClick
 * @param {(from: number, to: number) => void} onDrag
 */
function followMouse(chart, onClick, onDrag)
{
    let pressedAt = 0;
    chart.over.addEventListener("mousedown", event => pressedAt = event.clientX);
    chart.over.addEventListener("click", event => {
        if (Math.abs(event.clientX - pressedAt) < 4)
            onClick(...placeOf(chart, event));
    });
    chart.hooks.setSelect = [ () => {
        const {left, width} = chart.select;
        chart.setSelect({left : 0, top : 0, width : 0, height : 0}, false);
        if (width >= 4)
            onDrag(chart.posToVal(left, "x"), chart.posToVal(left + width, "x"));
    } ];
}

/**
 * A draw hook that keeps inside the axes.
 * @param {(chart: uPlot) => void} paint
 */
function clipped(paint)
{
    return (/** @type {uPlot} */ chart) => {
        const {ctx, bbox} = chart;
        ctx.save();
        ctx.beginPath();
        ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
        ctx.clip();
        paint(chart);
        ctx.restore();
    };
}

/** @param {string} from @param {string} to both #rrggbb @param {number} part */
function blend(from, to, part)
{
    const channel = (/** @type {string} */ colour, /** @type {number} */ at) =>
        parseInt(colour.slice(at, at + 2), 16);
    const mixed = [ 1, 3, 5 ].map(at => channel(from, at) * (1 - part) + channel(to, at) * part);
    return `rgb(${mixed.map(Math.round).join(" ")})`;
}

/**
 * Where a length falls among the rows.
 * @param {number} ns
 */
function rowPosition(ns)
{
    return ns < 1000 ? ns / 1000 : Math.log2(ns / 1000) + 1;
}

/**
 * 1 us, 10 us and so on, as positions among the rows.
 * @param {uPlot.Axis} settings
 */
function lengthAxis(settings)
{
    return axis({
        splits : (_chart, _axis, low, high) =>
            Array.from({length : 12}, (_, power) => rowPosition(1000 * 10 ** power))
                .filter(position => position >= low && position <= high),
        values : (_chart, splits) => splits.map(position => roundDuration(rowLowNs(position))),
        ...settings,
    });
}

class HeatMap
{
    /** @param {Summary} summary @param {Timeline} timeline */
    constructor(summary, timeline)
    {
        this.summary = summary;
        this.timeline = timeline;
        this.columns = readBlock("heat").map(column => numbersIn(column.counts));
        /** The columns as drawn: several are added up if they would be too thin. */
        this.cells = this.columns;
        this.cellNs = summary.column_ns;
        byId("heat-slow").textContent = `slow: over ${roundDuration(summary.slow_ns)}`;
        const top = Math.max(rowPosition(summary.slow_ns), ...this.columns.map(c => c.length)) + 1;
        const options = {
            height : 190,
            scales : {
                x : {time : false, range : () => range(0, timeline.spanNs)},
                y : {range : () => range(0, top)},
            },
            axes : [ timeAxis(), lengthAxis({size : AXIS_WIDTH}) ],
            hooks : {draw : [ clipped(chart => this.draw(chart)) ]},
        };
        this.chart = makeChart(byId("heat"), options, (ns, row) => this.describe(ns, row));
        followMouse(this.chart, (ns, row) => this.visit(ns, Math.floor(row)),
                    (from, to) => timeline.zoomTo(from, to));
    }

    /** @param {number} pixels */
    fitCells(pixels)
    {
        const each = Math.max(Math.ceil(this.columns.length / Math.max(pixels / 7, 1)), 1);
        this.cellNs = each * this.summary.column_ns;
        this.cells = Array.from({length : Math.ceil(this.columns.length / each)}, () => []);
        this.columns.forEach((counts, at) => {
            const cell = this.cells[Math.floor(at / each)];
            counts.forEach((count, row) => cell[row] = (cell[row] ?? 0) + count);
        });
    }

    /** @param {uPlot} chart */
    draw(chart)
    {
        const {ctx, bbox} = chart;
        this.fitCells(bbox.width / devicePixelRatio);
        const most = Math.max(2, ...this.cells.map(counts => Math.max(0, ...counts)));
        byId("heat-most").textContent = counted(most, "wait");
        const x = (/** @type {number} */ ns) => Math.round(chart.valToPos(ns, "x", true));
        const y = (/** @type {number} */ row) => Math.round(chart.valToPos(row, "y", true));
        this.cells.forEach((counts, at) => counts.forEach((count, row) => {
            if (!count)
                return;
            const ramp = rowLowNs(row) >= this.summary.slow_ns ? "slow" : "heat";
            const width = x((at + 1) * this.cellNs) - x(at * this.cellNs);
            const left = Math.min(x(at * this.cellNs), bbox.left + bbox.width - width / 2);
            ctx.fillStyle = blend(themed(`${ramp}-few`), themed(`${ramp}-many`),
                                  Math.log(count) / Math.log(most));
            ctx.fillRect(left, y(row + 1), width, y(row) - y(row + 1));
        }));

        ctx.fillStyle = themed("alarm");
        for (let left = bbox.left; left < bbox.left + bbox.width; left += 8 * devicePixelRatio)
            ctx.fillRect(left, y(rowPosition(this.summary.slow_ns)), 4 * devicePixelRatio, 1);

        const {from, to} = this.timeline;
        if (to - from < this.timeline.spanNs) {
            ctx.strokeStyle = themed("text");
            ctx.lineWidth = devicePixelRatio;
            ctx.strokeRect(x(from) - 0.5, bbox.top + 0.5, x(to) - x(from) + 1, bbox.height - 1);
        }
    }

    /** @param {number} ns @param {number} position */
    describe(ns, position)
    {
        const at = Math.floor(ns / this.cellNs), row = Math.floor(position);
        const count = this.cells[at]?.[row];
        return count
                   ? `${counted(count, "wait")} of ${rowRange(row)}\n` +
                         `ended in the ${duration(this.cellNs)} from ${duration(at * this.cellNs)}`
                   : "";
    }

    /**
     * Selects a marked wait in that cell, if it has one.
     * @param {number} ns
     * @param {number} row
     */
    visit(ns, row)
    {
        const at = Math.floor(ns / this.cellNs);
        const wait = this.timeline.waits.find(
            ({start_ns, delay_ns}) => Math.floor((start_ns + delay_ns) / this.cellNs) === at &&
                                      Math.floor(rowPosition(delay_ns)) === row);
        if (wait)
            this.timeline.reveal(wait);
        else
            this.timeline.zoomTo((at - 1) * this.cellNs, (at + 2) * this.cellNs);
    }
}

/** @param {number} low @param {number} high @returns {[number, number]} */
function range(low, high)
{
    return [ low, high ];
}

/**
 * One of the histograms, which its menu chooses. The first is of all waits, and sets the axes.
 * @param {Summary} summary @param {Histogram[]} histograms @param {number} chosen
 */
function showHistogram(summary, histograms, chosen)
{
    const all = numbersIn(histograms[0].counts);
    const first = Math.max(all.findIndex(count => count) - 1, 0);
    const decades = Math.max(Math.ceil(Math.log10(Math.max(1, ...all))), 1);
    const menu = element("select", "", ...histograms.map(({name}) => new Option(name)));
    menu.setAttribute("aria-label", "Waits shown");
    menu.selectedIndex = chosen;
    const caption = element("p", "muted small"), container = element("div", "chart");
    container.setAttribute("role", "img");
    byId("histograms")
        .append(element("div", "", element("div", "heading", menu, caption), container));

    let counts = all;
    const draw = clipped(chart => counts.forEach((count, row) => {
        const left = chart.valToPos(row, "x", true), right = chart.valToPos(row + 1, "x", true);
        const top = chart.valToPos(Math.log10(count), "y", true);
        chart.ctx.fillStyle = themed(rowLowNs(row) >= summary.slow_ns ? "alarm" : "task");
        if (count)
            chart.ctx.fillRect(left + 1, top, right - left - 2, chart.bbox.height);
    }));
    const short = new Intl.NumberFormat("en-US", {notation : "compact"});
    const options = {
        height : 190,
        cursor : {x : false, y : false, points : {show : false}, drag : {x : false}},
        scales : {
            x : {time : false, range : () => range(first, all.length + 1)},
            y : {range : () => range(-0.3, decades)},
        },
        axes : [
            lengthAxis({size : 26}), axis({
                size : 42,
                incrs : [ 1, 2, 3 ],
                space : 16,
                values : (_chart, powers) => powers.map(power => short.format(10 ** power)),
            })
        ],
        hooks : {draw : [ draw ]},
    };
    const describe = (/** @type {number} */ row) =>
        counts[row] ? `${counted(counts[row], "wait")} of ${rowRange(row)}` : "";
    const chart = makeChart(container, options, position => describe(Math.floor(position)));
    const update = () => {
        const {count, p50_ns, p99_ns, max_ns} = histograms[menu.selectedIndex];
        counts = numbersIn(histograms[menu.selectedIndex].counts);
        caption.textContent = `${counted(count, "wait")}, p50 ${duration(p50_ns)}, ` +
                              `p99 ${duration(p99_ns)}, longest ${duration(max_ns)}`;
        container.setAttribute("aria-label",
                               counts.map((_, row) => describe(row)).filter(Boolean).join("; "));
        chart.redraw(false);
    };
    menu.addEventListener("change", update);
    update();
}
