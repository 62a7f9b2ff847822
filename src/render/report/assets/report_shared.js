// Reading the data, and the words, colours and elements that every part uses.
// Names are untrusted: they reach the page only as text nodes, or as text on a canvas.
"use strict";

/**
 * @template {keyof Blocks} Name
 * @param {Name} name
 * @returns {Blocks[Name][]}
 */
function readBlock(name)
{
    const lines = (byId(`data-${name}`).textContent ?? "").split("\n");
    return lines.filter(line => line).map(line => JSON.parse(line));
}

/** @param {string} text */
function numbersIn(text)
{
    return text ? text.split(" ").map(Number) : [];
}

/** @param {string} id */
function byId(id)
{
    const found = document.getElementById(id);
    if (!found)
        throw new Error(`the page has no ${id}`);
    return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node|string)} children
 */
function element(tag, className, ...children)
{
    const made = document.createElement(tag);
    if (className)
        made.className = className;
    made.append(...children);
    return made;
}

/** @param {string} className @param {() => void} act @param {...(Node|string)} children */
function button(className, act, ...children)
{
    const made = element("button", className, ...children);
    made.addEventListener("click", act);
    return made;
}

/** @param {number} value @param {number} low @param {number} high */
function clamp(value, low, high)
{
    return Math.min(Math.max(value, low), high);
}

/**
 * As the terminal views write it.
 * @param {number|null} ns
 */
function duration(ns)
{
    if (ns === null)
        return "none";
    const units = [ "ns", "us", "ms", "s" ];
    let unit = 0;
    for (; ns >= 999.5 && unit + 1 < units.length; unit++)
        ns /= 1000;
    return `${ns.toFixed(unit === 0 || ns >= 99.95 ? 0 : ns >= 9.995 ? 1 : 2)} ${units[unit]}`;
}

/** @param {number} ns */
function roundDuration(ns)
{
    return duration(ns).replace(/\.0+ /, " ");
}

/** @param {number} part @param {number} whole */
function percent(part, whole)
{
    const value = whole > 0 ? 100 * part / whole : 0;
    return part && value < 0.1 ? "<0.1%" : `${value.toFixed(part && value < 0.95 ? 1 : 0)}%`;
}

/** @param {number} count @param {string} [noun] */
function counted(count, noun)
{
    const digits = count.toLocaleString("en-US");
    return noun ? `${digits} ${noun}${count === 1 ? "" : "s"}` : digits;
}

/**
 * On the trace's clock, as --time and --at take it.
 * @param {Summary} summary
 * @param {number} ns
 */
function traceClock(summary, ns)
{
    const us = Math.floor((summary.start_ns + ns) / 1000);
    const seconds = Math.floor(us / 1e6);
    return `${summary.start_s + seconds}.${String(us - seconds * 1e6).padStart(6, "0")}`;
}

/**
 * Where a row of the heat map or of a histogram starts.
 * @param {number} row
 */
function rowLowNs(row)
{
    return row ? 1000 * 2 ** (row - 1) : 0;
}

/** @param {number} row */
function rowRange(row)
{
    return `${roundDuration(rowLowNs(row))} to ${roundDuration(rowLowNs(row + 1))}`;
}

/**
 * The colours in force, by variable or thread name.
 * @type {Map<string, string>}
 */
const colourCache = new Map();

/** @param {string} name */
function themed(name)
{
    const variable = `--${name}`;
    const value =
        colourCache.get(variable) ?? getComputedStyle(document.body).getPropertyValue(variable);
    colourCache.set(variable, value);
    return value.trim();
}

/**
 * Never red, which is for waits. Neighbouring tids are far apart.
 * @param {string} name
 */
function threadHue(name)
{
    const tid = Number(name.slice(name.lastIndexOf("[") + 1, -1));
    return Math.round(45 + tid * 0.618034 % 1 * 250);
}

/** @param {string} name */
function threadColour(name)
{
    const colour = colourCache.get(name) ?? `hsl(${threadHue(name)} ${themed("thread-tone")})`;
    colourCache.set(name, colour);
    return colour;
}

/**
 * For a style sheet. A thread has the colour that it has on the timeline.
 * @param {Share} share
 */
function shareColour(share)
{
    if (share.cause === "task" && share.name)
        return `hsl(${threadHue(share.name)} var(--thread-tone))`;
    return `var(--${share.cause === "idle" ? "load" : share.cause})`;
}

/** @param {MouseEvent} event @param {string} text nothing hides it */
function showTip(event, text)
{
    const tip = byId("tip");
    tip.hidden = !text;
    tip.textContent = text;
    const most = document.documentElement.clientWidth - tip.offsetWidth - 4;
    tip.style.left = `${Math.min(event.clientX + 12, most)}px`;
    tip.style.top = `${Math.max(event.clientY - tip.offsetHeight - 10, 0)}px`;
}
