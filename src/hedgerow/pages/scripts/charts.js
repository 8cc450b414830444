// The marks and charts that several pages share.
const MODEL = "var(--model)", DATA = "var(--data)", UP = "var(--up)", DOWN = "var(--down)", INK = "var(--ink)";
const PALETTE = ["#4c86d8", "#ee8a3c", "#3fae73", "#d4567f", "#9a6fdc", "#d6b125", "#3cb6c6", "#a5714e", "#8ea83a", "#8b93a1"];
const HALO = { stroke: "var(--card)", strokeWidth: 4, paintOrder: "stroke" };

const classColour = (k) => PALETTE[k] ?? d3.hcl(k * 137.5, 55, 50 + 8 * (k % 3)).formatHex();
const shorten = (text, length) => ([...text].length > length ? `${[...text].slice(0, length - 1).join("")}…` : text);
const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4 });
const tick = (value) =>
  value && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e15)
    ? d3.format(".3~e")(value)
    : value.toLocaleString("en", { maximumSignificantDigits: 6, notation: Math.abs(value) >= 1e4 ? "compact" : "standard" });

// Draw into the chart of this name, if the page has one. `describe` takes the width and returns Plot's options.
function draw(root, name, describe) {
  const holder = root.querySelector(`[data-chart="${name}"]`);
  if (!holder) return;
  const width = holder.clientWidth || 320;
  const { x, y, ...options } = describe(width);
  holder.replaceChildren(
    Plot.plot({
      width,
      height: Math.round(Math.min(330, Math.max(210, width * 0.6))),
      marginTop: 24, marginRight: 14, marginBottom: 36, marginLeft: 46,
      color: { type: "identity" },
      r: { type: "identity" },
      opacity: { type: "identity" },
      ariaLabel: holder.parentNode.querySelector(".title").textContent,
      x: { tickFormat: tick, ticks: width / 80, tickSize: 3, labelAnchor: "center", labelArrow: false, ...x },
      y: { tickFormat: tick, ticks: 5, tickSize: 0, grid: true, labelArrow: false, ...y },
      ...options,
    }),
  );
}

// A column's scale. `letters` is the room for the name of one level.
function scaleOf(axis, letters) {
  const scale = { domain: axis.domain, label: shorten(axis.name, 40) };
  if (axis.isTime) {
    return { ...scale, type: "utc", domain: axis.domain.map((s) => s * 1000), transform: (s) => (s === null ? null : s * 1000), tickFormat: undefined };
  }
  if (!axis.levels.length) return scale;
  return { ...scale, ticks: d3.range(axis.levels.length), tickFormat: (at) => shorten(axis.levels[at], letters) };
}

// Names of levels that would collide are set aslant.
function across(axis, width) {
  const letters = Math.floor((width - 60) / 6.5 / (axis.levels.length || 1));
  if (axis.levels.every((level) => level.length <= letters)) return { x: scaleOf(axis, letters) };
  return { x: { ...scaleOf(axis, 12), tickRotate: -35, label: null }, marginBottom: 56 };
}

// The values of equal cells along an axis: a line, or a bar for each level.
function curveMark(axis, values, options) {
  const place = d3.scaleLinear([-0.5, values.length - 0.5], axis.domain);
  const style = { y: (value) => value, stroke: MODEL, strokeWidth: 2.5, clip: true, ...options };
  return axis.levels.length
    ? Plot.ruleY(values, { x1: (_, at) => at - 0.4, x2: (_, at) => at + 0.4, ...style })
    : Plot.line(values, { x: (_, at) => place(at), curve: "step", ...style });
}

const seriesColour = (data, at) => (data.classes.length > 2 ? classColour(data.series[at]) : MODEL);

function rowDots(x, y, options) {
  const [r, fillOpacity] = y.length <= 30 ? [5.5, 0.95] : y.length <= 250 ? [2.8, 0.65] : [2.2, 0.55];
  return Plot.dot(y, { x, y, r, fill: DATA, fillOpacity, clip: true, ...options });
}

const diagonal = (domain) => Plot.line(domain, { x: domain, y: domain, strokeDasharray: "4 4", strokeWidth: 1 });

const fitChart = (actual, predicted, domain, target, style) => ({
  x: { domain, label: `actual ${shorten(target, 30)}` },
  y: { domain, label: "predicted" },
  marks: [diagonal(domain), rowDots(actual, predicted, { fill: MODEL, ...style })],
});

// Coloured names in a chart's top margin, from the right.
function key(names, colours) {
  const widths = names.map((name) => 6.6 * name.length + 22);
  return names.map((name, at) =>
    Plot.text([`● ${name}`], { frameAnchor: "top-right", dx: -d3.sum(widths.slice(at + 1)), dy: -20, fill: colours[at], fontWeight: 600 }),
  );
}

// Loss against rounds, with the best round marked, the dropped rounds shaded and perhaps a cursor at `now`.
function learningChart({ label, lines, best, kept }, now) {
  const colours = lines.map((line) => ({ training: DOWN, validation: UP })[line.name] ?? MODEL);
  const last = d3.max(lines, (line) => line.rounds.at(-1));
  const watched = lines[1] ?? lines[0];
  const valueAt = (line, round) => line.values[d3.bisectCenter(line.rounds, round)];
  const side = best > 0.7 * last ? { textAnchor: "end", dx: -5 } : { textAnchor: "start", dx: 5 };
  return {
    x: { domain: [0, last], label: "round", tickFormat: (round) => (round % 1 ? "" : tick(round)) },
    y: { label, nice: true },
    marks: [
      kept < last && Plot.rect([0], { x1: kept, x2: last, fill: DATA, fillOpacity: 0.13, title: () => "These rounds were dropped." }),
      lines.map((line, at) => Plot.line(line.values, { x: line.rounds, y: line.values, stroke: colours[at], strokeWidth: 2, marker: last === 1 })),
      lines.length > 1 && key(lines.map((line) => line.name), colours),
      best && [
        Plot.ruleX([best], { strokeDasharray: "3 3" }),
        Plot.dot([0], { x: best, y: valueAt(watched, best), r: 5, stroke: INK }),
        Plot.text([`best: round ${best.toLocaleString("en")}`], { x: best, frameAnchor: "top", dy: 4, ...side, fill: INK, ...HALO }),
      ],
      now > 0 && [
        Plot.ruleX([now], { stroke: INK }),
        Plot.dot(lines, { x: now, y: (line) => valueAt(line, now), fill: colours, r: 4 }),
      ],
    ].flat(3).filter(Boolean),
  };
}
