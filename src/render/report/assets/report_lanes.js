// Paints the timeline's lanes.
"use strict";

class LanePainter
{
    /** @param {uPlot} chart @param {Timeline} timeline */
    constructor(chart, timeline)
    {
        this.ctx = chart.ctx;
        this.box = chart.bbox;
        this.timeline = timeline;
        this.pixelsPerNs = this.box.width / (timeline.to - timeline.from);
        this.squeeze = this.box.height / timeline.depth;
        this.height = Math.max(Math.round(RUNNING_HEIGHT * this.squeeze), 1);
        this.top = 0;
        this.ctx.font = `${11 * devicePixelRatio}px ${CHART_FONT}`;
        this.ctx.textAlign = "left";
        this.ctx.textBaseline = "middle";
    }

    /**
     * Kept near the box, since a canvas loses precision far outside.
     * @param {number} ns
     */
    x(ns)
    {
        const offset = (ns - this.timeline.from) * this.pixelsPerNs;
        return this.box.left + clamp(offset, -8, this.box.width + 8);
    }

    /** @param {number} start_ns @param {number} end_ns */
    isInView(start_ns, end_ns)
    {
        return end_ns >= this.timeline.from && start_ns <= this.timeline.to;
    }

    /** @param {Lane} lane */
    paint(lane)
    {
        this.top = Math.round(this.box.top + lane.top * this.squeeze);
        this.paintLoad(lane.load);
        for (const closeUp of lane.closeUps)
            if (this.isInView(closeUp.start_ns, closeUp.end_ns) &&
                (closeUp.end_ns - closeUp.start_ns) * this.pixelsPerNs >= 8)
                this.paintCloseUp(closeUp);
        this.paintWaits(lane.waitRows);
    }

    /**
     * Columns that share a pixel are averaged.
     * @param {number[]} load
     */
    paintLoad(load)
    {
        const {ctx, timeline} = this, columnNs = timeline.summary.column_ns;
        const each = Math.ceil(2 / (columnNs * this.pixelsPerNs));
        for (let at = Math.floor(timeline.from / columnNs); at * columnNs < timeline.to;
             at += each) {
            const known = load.slice(at, at + each).filter(busy => busy >= 0);
            if (!known.length)
                continue;
            const busy = known.reduce((sum, one) => sum + one) / known.length / 100;
            const left = Math.round(this.x(at * columnNs));
            const width = Math.round(this.x((at + each) * columnNs)) - left;
            ctx.fillStyle = themed("idle");
            ctx.fillRect(left, this.top, width, this.height);
            ctx.fillStyle = themed("load");
            ctx.fillRect(left, this.top + this.height, width, -busy * this.height);
        }
    }

    /** @param {CloseUp} closeUp */
    paintCloseUp({start_ns, end_ns, slices})
    {
        const {ctx} = this;
        ctx.fillStyle = themed("card");
        ctx.fillRect(this.x(start_ns), this.top, this.x(end_ns) - this.x(start_ns), this.height);
        for (const slice of slices()) {
            if (!this.isInView(slice.start_ns, slice.end_ns))
                continue;
            const left = this.x(slice.start_ns), width = this.x(slice.end_ns) - left;
            ctx.fillStyle = slice.name ? threadColour(slice.name) : themed("idle");
            ctx.fillRect(left, this.top, slice.name && width > 8 ? width - 1 : Math.max(width, 0.5),
                         this.height);
            if (slice.name)
                this.label(slice.name, left, width, this.top, this.height, "text");
        }
    }

    /** @param {Wait[][]} rows */
    paintWaits(rows)
    {
        const {ctx} = this, {selected} = this.timeline;
        const pitch = WAIT_HEIGHT * this.squeeze;
        const height = Math.max(Math.floor(pitch) - 1, 1);
        /** @param {Wait} wait @param {number} row */
        const paint = (wait, row) => {
            const top = Math.round(this.top + this.height + 1 + row * pitch);
            const left = this.x(wait.start_ns);
            const width = Math.max(this.x(endOf(wait)) - left - 1, 2 * devicePixelRatio);
            const isKin = wait.serial === selected?.serial;
            ctx.globalAlpha = isKin ? 1 : 0.4;
            ctx.fillStyle = themed(wait.slow ? "alarm" : "accent");
            ctx.clearRect(left - 1, top, width + 1, height);
            ctx.fillRect(left, top, width, height);
            ctx.globalAlpha = 1;
            this.label(`${wait.name} waits ${duration(wait.delay_ns)}`, left, width, top, height,
                       isKin ? "card" : "text");
            if (wait === selected) {
                ctx.strokeStyle = themed("text");
                ctx.lineWidth = 1.5 * devicePixelRatio;
                ctx.strokeRect(left, top, width, height);
            }
        };
        rows.forEach((waits, row) => waits.filter(wait => wait !== selected)
                                         .filter(wait => this.isInView(wait.start_ns, endOf(wait)))
                                         .forEach(wait => paint(wait, row)));
        const row = selected ? rows.findIndex(waits => waits.includes(selected)) : -1;
        if (selected && row >= 0 && this.isInView(selected.start_ns, endOf(selected)))
            paint(selected, row);
    }

    /**
     * Where it began and ended, across every CPU.
     * @param {Wait} wait
     */
    paintGuides(wait)
    {
        this.ctx.fillStyle = themed("text");
        this.ctx.globalAlpha = 0.3;
        for (const ns of [wait.start_ns, endOf(wait)])
            this.ctx.fillRect(Math.round(this.x(ns)) - 1, this.box.top, 1, this.box.height);
    }

    /**
     * As much of the text as fits in the bar.
     * @param {string} text @param {number} left @param {number} width
     * @param {number} top @param {number} height @param {string} colour
     */
    label(text, left, width, top, height, colour)
    {
        const margin = 4 * devicePixelRatio, start = Math.max(left, this.box.left) + margin;
        const room = left + width - start - margin;
        if (room < 7 * margin || height < 10 * devicePixelRatio)
            return;
        const fits = Math.floor(text.length * room / this.ctx.measureText(text).width);
        this.ctx.fillStyle = themed(colour);
        this.ctx.fillText(fits >= text.length ? text : `${text.slice(0, fits - 2)}\u2026`, start,
                          top + height / 2 + 0.5, room);
    }
}
