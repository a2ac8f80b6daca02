// @ts-check
// A plot of figures over time, whose legend gives the values under the pointer.

import { html, svg, swatch } from "./dom.js";
import { roundStep } from "./format.js";

/** @import { Figure, Format } from "./format.js" */

/** @typedef {{ label: string, values: Figure[] }} Series A value for each time. An absent one leaves a gap. */
/**
 * @typedef {object} Timeline
 * @property {number[]} times Rising, in seconds.
 * @property {[number, number]} span The times at the left and right edges.
 * @property {(time: number) => string} label
 * @property {[number, number]} [band] Times to set off from the rest.
 */

const SERIES_COLOURS = ["#4cc9f0", "#f9a94b", "#b197fc", "#63e6a5", "#ff7aa2", "#e9df6b", "#7d9bff", "#c9d3e0"];
const TIME_STEPS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800, 3600];
const MARGIN = { top: 8, right: 16, bottom: 20 };
const LABEL_CHAR_PIXELS = 6.5;

/** @param {number} index */
const seriesColour = (index) => SERIES_COLOURS[index % SERIES_COLOURS.length];

/** The runs of points that have no gap, each as `x,y` pairs. @param {([number, number] | null)[]} points */
function runsOf(points) {
  /** @type {[number, number][][]} */
  const runs = [[]];
  for (const point of points) {
    if (point) runs[runs.length - 1].push(point);
    else runs.push([]);
  }
  return runs.filter((run) => run.length > 0);
}

export class Plot {
  #format;
  #legend = html("ul", { class: "legend" });
  #picture = svg("svg", { role: "img" });
  #cursor = svg("line", { class: "cursor", y1: MARGIN.top, visibility: "hidden" });
  /** @type {Timeline} */
  #timeline = { times: [], span: [0, 1], label: String };
  /** @type {Series[]} */
  #series = [];
  /** @type {(time: number) => number} */
  #x = () => 0;
  /** @type {number | null} */
  #pointer = null;
  /** @type {(values: Figure[]) => Figure} */
  #summary;

  /**
   * @param {string} title @param {Format} format
   * @param {(values: Figure[]) => Figure} summary What the legend shows while the pointer is elsewhere.
   */
  constructor(title, format, summary) {
    this.#format = format;
    this.#summary = summary;
    this.#picture.setAttribute("aria-label", `${title} over time`);
    const frame = html("div", { class: "frame" }, this.#picture);
    this.element = html("figure", { class: "plot card" }, html("figcaption", {}, title), this.#legend, frame);
    new ResizeObserver(() => requestAnimationFrame(() => this.#draw())).observe(frame);
    frame.addEventListener("pointermove", (event) => this.#point(event.clientX - frame.getBoundingClientRect().left));
    frame.addEventListener("pointerleave", () => this.#point(null));
  }

  /** @param {Timeline} timeline @param {Series[]} series */
  show(timeline, series) {
    this.#timeline = timeline;
    this.#series = series;
    // The legend comes first, since the picture has the room that it leaves.
    this.#point(this.#pointer);
    this.#draw();
  }

  #draw() {
    const { width, height } = this.#picture.getBoundingClientRect();
    const { times, span, band } = this.#timeline;
    const most = this.#series
      .flatMap(({ values }) => values)
      .reduce((/** @type {number} */ a, b) => Math.max(a, b ?? 0), 0);
    const step = roundStep((most || 3) / 3);
    const levels = Array.from({ length: Math.floor(most / step) + 2 }, (_, index) => index * step);
    const left = 10 + LABEL_CHAR_PIXELS * Math.max(...levels.map((level) => this.#format(level).length));
    const [right, floor] = [width - MARGIN.right, height - MARGIN.bottom];
    if (right <= left || floor <= MARGIN.top) return;
    const y = (/** @type {number} */ value) => floor - (value / levels[levels.length - 1]) * (floor - MARGIN.top);
    const x = (/** @type {number} */ time) => left + ((time - span[0]) / (span[1] - span[0] || 1)) * (right - left);
    this.#x = x;
    this.#cursor.setAttribute("y2", String(floor));

    const shading = band && {
      x: x(band[0]),
      width: x(band[1]) - x(band[0]),
      y: MARGIN.top,
      height: floor - MARGIN.top,
    };
    this.#picture.replaceChildren(
      ...(shading ? [svg("rect", { class: "band", ...shading })] : []),
      ...levels.flatMap((level, index) => [
        svg("line", { class: "rule", x1: left, x2: right, y1: y(level), y2: y(level) }),
        svg("text", { x: left - 6, y: y(level) + 4, "text-anchor": "end" }, index ? this.#format(level) : "0"),
      ]),
      ...this.#timeLabels(right - left, height - 4),
      ...this.#series.flatMap(({ values }, index) => {
        const runs = runsOf(values.map((value, at) => (typeof value === "number" ? [x(times[at]), y(value)] : null)));
        const lines = runs.map((run) => `M${run[0]}L${run.join(" ")}`);
        const areas = runs.map((run) => `M${run[0][0]},${floor}L${run.join(" ")}V${floor}`);
        return [
          svg("path", { class: "area", d: index ? "" : areas.join(""), fill: seriesColour(index) }),
          svg("path", { class: "line", d: lines.join(""), stroke: seriesColour(index) }),
        ];
      }),
      this.#cursor,
    );
    this.#point(this.#pointer);
  }

  /** @param {number} width @param {number} y */
  #timeLabels(width, y) {
    const { span, label } = this.#timeline;
    const least = ((span[1] - span[0]) * 70) / width;
    const step = TIME_STEPS.find((step) => step >= least) ?? 3600 * roundStep(least / 3600);
    const labels = [];
    for (let time = Math.ceil(span[0] / step) * step; time <= span[1]; time += step) {
      labels.push(svg("text", { x: this.#x(time), y, "text-anchor": "middle" }, label(time)));
    }
    return labels;
  }

  /** @param {number | null} pointer Pixels from the left edge. */
  #point(pointer) {
    this.#pointer = pointer;
    const { times } = this.#timeline;
    const away = (/** @type {number} */ index) => Math.abs(this.#x(times[index]) - (pointer ?? 0));
    const at = times.reduce((best, _, index) => (away(index) < away(best) ? index : best), 0);
    const isPointing = pointer !== null && times.length > 0;
    this.#cursor.setAttribute("visibility", isPointing ? "visible" : "hidden");
    if (isPointing) this.#cursor.setAttribute("transform", `translate(${this.#x(times[at])})`);
    this.#legend.replaceChildren(
      ...this.#series.map(({ label, values }, index) => {
        const value = this.#format(isPointing ? values[at] : this.#summary(values));
        return html("li", {}, swatch(seriesColour(index)), label, html("b", {}, value));
      }),
    );
  }
}
