// A card with a line chart over time. Its figures are the newest, or those at a time that the
// pointer or the arrow keys have chosen.

import { element, shape, write } from "./dom.js";

const MARGIN = { top: 8, right: 6, bottom: 20, left: 36 };
const TIME_STEPS = [5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200,
  86400, 172800, 345600];
const SHORTEST_AXIS = 30; // seconds
const KEY_STEPS = { ArrowLeft: -1, ArrowDown: -1, ArrowRight: 1, ArrowUp: 1, PageDown: -20, PageUp: 20,
  Home: -Infinity, End: Infinity };

const clock = (options) => new Intl.DateTimeFormat("en-GB", options);
const SECONDS = clock({ timeStyle: "medium" });
const MINUTES = clock({ timeStyle: "short" });
const DAYS = clock({ day: "numeric", month: "short" });
const MOMENT = clock({ dateStyle: "medium", timeStyle: "long" });

/** Round values from 0 to at least `highest`, in at most `count` steps. */
function valueTicks(highest, count) {
  const power = 10 ** Math.floor(Math.log10(highest / count));
  const step = power * [1, 2, 2.5, 5, 10].find((factor) => factor * power * count >= highest * 0.9999);
  return Array.from({ length: Math.ceil(highest / step - 0.001) + 1 }, (_, i) => i * step);
}

/** Round local times between two moments, each with its words. */
function timeTicks(from, to, count) {
  const step = TIME_STEPS.find((each) => each * count >= to - from) ?? TIME_STEPS.at(-1);
  const format = step < 60 ? SECONDS : step < 86400 ? MINUTES : DAYS;
  const zone = new Date(to * 1000).getTimezoneOffset() * 60;
  const ticks = [];
  for (let time = Math.ceil((from - zone) / step) * step + zone; time <= to; time += step) {
    ticks.push([time, format.format(time * 1000)]);
  }
  return ticks;
}

/** The stretches of a line that have values, as lists of "x,y". */
function stretches(times, values, x, y) {
  const all = [[]];
  values.forEach((value, i) => {
    if (value == null) all.push([]);
    else all.at(-1).push([x(times[i]).toFixed(1), y(value).toFixed(1)]);
  });
  return all.filter((points) => points.length);
}

export class Chart {
  /** Each of `lines` is {key, name}. The first is the main one. */
  constructor({ id, title, note, lines, format, top, least = 0, empty = "No figures yet" }) {
    Object.assign(this, { lines, format, top, least, title, times: [], columns: {}, time: null });
    this.figures = lines.map(() => element("span", { class: "figure" }));
    this.about = note;
    this.note = element("p", { class: "note" }, note);
    this.empty = element("p", { class: "empty" }, empty);
    this.svg = shape("svg", { "aria-hidden": true });
    const legend = lines.map(({ name }, i) =>
      element("span", { class: `key line-${i}` }, element("span", {}, name), this.figures[i]));
    const slider = { role: "slider", tabindex: 0, "aria-label": `${title} over time`, "aria-valuemin": 0 };
    const plot = (this.plot = element("div", { class: "plot", ...slider }, this.svg, this.empty));
    const named = lines.length > 1;
    this.card = element("article", { class: "card chart", id },
      element("div", { class: "heading" }, element("h2", {}, title), named ? "" : this.figures[0]),
      this.note, named ? element("div", { class: "legend" }, ...legend) : "", plot);
    new ResizeObserver(() => this.draw()).observe(plot);
    plot.onpointermove = plot.onpointerdown = (event) =>
      this.point(this.timeAt?.(event.clientX - plot.getBoundingClientRect().left));
    plot.onpointerleave = plot.onblur = () => this.point(null);
    plot.onkeydown = (event) => {
      if (event.key === "Escape") this.point(null);
      if (!(event.key in KEY_STEPS) || event.altKey) return;
      event.preventDefault();
      this.point(this.times[Math.min(Math.max(this.chosen + KEY_STEPS[event.key], 0), this.times.length - 1)]);
    };
  }

  show(columns) {
    Object.assign(this, { columns, times: columns.time });
    this.draw();
  }

  point(time) {
    this.time = time;
    this.draw();
  }

  draw() {
    const { times, svg } = this;
    const series = this.lines.map(({ key }) => this.columns[key] ?? []);
    const known = series.flat().filter((value) => value != null);
    const { width, height } = svg.getBoundingClientRect();
    this.empty.hidden = known.length > 0;
    this.plot.tabIndex = known.length ? 0 : -1;
    svg.replaceChildren();
    if (!known.length || !width) return this.figures.forEach((figure) => write(figure, "–"));

    const [left, right, bottom] = [MARGIN.left, width - MARGIN.right, height - MARGIN.bottom];
    const [from, to] = [times[0], Math.max(times.at(-1), times[0] + SHORTEST_AXIS)];
    const ticks = valueTicks(this.top ?? (Math.max(this.least, ...known) || 1), height > 150 ? 4 : 2);
    const x = (time) => left + ((time - from) / (to - from)) * (right - left);
    this.timeAt = (place) => from + ((place - left) / (right - left)) * (to - from);
    const y = (value) => bottom - (value / ticks.at(-1)) * (bottom - MARGIN.top);
    for (const value of ticks) {
      const level = Math.round(y(value)) + 0.5;
      svg.append(shape("line", { class: "grid", x1: left, x2: right, y1: level, y2: level }),
        shape("text", { class: "value", x: left - 6, y: level + 3.5 }, this.format(value)));
    }
    for (const [time, words] of timeTicks(from, to, Math.max((right - left) / 70, 2))) {
      if (x(time) < width - 22) svg.append(shape("text", { x: x(time), y: height - 3 }, words));
    }

    const distances = times.map((time) => Math.abs(time - (this.time ?? to)));
    const chosen = (this.chosen = distances.indexOf(Math.min(...distances)));
    const at = x(times[chosen]);
    if (this.time != null) {
      svg.append(shape("line", { class: "cursor", x1: at, x2: at, y1: MARGIN.top, y2: bottom }));
    }
    write(this.note, this.time == null ? this.about : MOMENT.format(times[chosen] * 1000));
    const drawn = series.map((values, i) => {
      const group = shape("g", { class: `line-${i}` });
      for (const points of stretches(times, values, x, y)) {
        const feet = [[points.at(-1)[0], bottom], [points[0][0], bottom]];
        if (i === 0) group.append(shape("polygon", { points: [...points, ...feet].join(" ") }));
        group.append(shape("polyline", { points: points.join(" ") }));
      }
      if (values[chosen] != null) group.append(shape("circle", { cx: at, cy: y(values[chosen]), r: 3 }));
      write(this.figures[i], this.format(values[chosen]));
      return group;
    });
    svg.append(...drawn.reverse());
    const values = this.lines.map(({ name }, i) => `${name ?? ""} ${this.figures[i].textContent}`.trim());
    this.plot.ariaValueMax = times.length - 1;
    this.plot.ariaValueNow = chosen;
    // The present has no time in it, or a screen reader would speak at each refresh.
    this.plot.ariaValueText = `${values.join(", ")}, ${this.time == null ? "now" : this.note.textContent}`;
  }
}
