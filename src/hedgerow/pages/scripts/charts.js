// The marks and charts that several pages share.
const MODEL = "var(--model)",
  DATA = "var(--data)",
  UP = "var(--up)",
  DOWN = "var(--down)",
  INK = "var(--ink)";
const PALETTE = [
  "#4c86d8",
  "#ee8a3c",
  "#3fae73",
  "#d4567f",
  "#9a6fdc",
  "#d6b125",
  "#3cb6c6",
  "#a5714e",
  "#8ea83a",
  "#8b93a1",
];
const HALO = { stroke: "var(--card)", strokeWidth: 4, paintOrder: "stroke" };

const classColour = (k) => PALETTE[k] ?? d3.hcl(k * 137.5, 55, 50 + 8 * (k % 3)).formatHex();
const shorten = (text, length) => ([...text].length > length ? `${[...text].slice(0, length - 1).join("")}…` : text);
const ruler = document.createElement("canvas").getContext("2d");

function textWidth(text, weight = 400) {
  ruler.font = `${weight} 11.5px ${getComputedStyle(document.body).fontFamily}`;
  return ruler.measureText(text).width;
}

const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: 4 });

// All the ticks of an axis share one notation.
function tick(value, _, ticks = [value]) {
  const largest = d3.max(ticks, Math.abs);
  if (largest < 1e-4 || largest >= 1e15) return value ? d3.format(".3~e")(value) : "0";
  return (value + 0).toLocaleString("en", {
    maximumSignificantDigits: 12,
    notation: largest >= 1e4 ? "compact" : "standard",
  });
}

// Draw into the chart of this name, if the page has one. `describe` takes the width and returns Plot's options.
function draw(root, name, describe) {
  const holder = root.querySelector(`[data-chart="${name}"]`);
  if (!holder) return;
  const width = holder.clientWidth || 320;
  const { x, y, ...options } = describe(width);
  holder.replaceChildren(
    Plot.plot({
      width,
      height: Math.round(Math.min(320, Math.max(220, width * 0.68))),
      marginTop: 24,
      marginRight: 16,
      marginBottom: 36,
      marginLeft: 46,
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
    return {
      ...scale,
      type: "utc",
      domain: axis.domain.map((s) => s * 1000),
      transform: (s) => (s === null ? null : s * 1000),
      tickFormat: undefined,
    };
  }
  if (!axis.levels.length) return scale;
  return { ...scale, ticks: d3.range(axis.levels.length), tickFormat: (at) => shorten(axis.levels[at], letters) };
}

// Names of levels that would collide are set aslant.
function across(axis, width) {
  const letters = Math.floor((width - 60) / 6.5 / (axis.levels.length || 1));
  if (axis.levels.every((level) => level.length <= letters)) return { x: scaleOf(axis, letters) };
  return { x: { ...scaleOf(axis, 11), tickRotate: -35, label: null }, marginBottom: 58 };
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

// A curve for each class in its colour; or for each quantile, of which the last is the one that the page follows.
const seriesMarks = (data, axis, curves) =>
  curves.map((curve, at) =>
    curveMark(axis, curve, {
      stroke: seriesColour(data, at),
      strokeOpacity: data.classes.length || at === curves.length - 1 ? 1 : 0.4,
    }),
  );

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
  const widths = names.map((name) => textWidth(`● ${name}`, 600) + 10);
  return names.map((name, at) =>
    Plot.text([`● ${name}`], {
      frameAnchor: "top-right",
      dx: -d3.sum(widths.slice(at + 1)),
      dy: -20,
      fill: colours[at],
      fontWeight: 600,
    }),
  );
}

function logTicks(low, high) {
  const powers = d3.range(Math.floor(Math.log10(low)), Math.log10(high)).map((power) => +`1e${power}`);
  const ticks = powers.flatMap((power) => (powers.length > 3 ? [power] : [power, 3 * power]));
  return ticks
    .filter((value) => low <= value && value <= high)
    .filter((_, at) => at % Math.ceil(powers.length / 8) === 0);
}

// Loss against rounds, with the best round marked, the dropped rounds shaded and perhaps a cursor at `now`.
function learningChart({ label, lines, best, kept }, now) {
  const colours = lines.map((line) => ({ training: DOWN, validation: UP })[line.name] ?? MODEL);
  const last = d3.max(lines, (line) => line.rounds.at(-1));
  const watched = lines[1] ?? lines[0];
  const valueAt = (line, round) => line.values[d3.bisectCenter(line.rounds, round)];
  // Log scales keep a long fit, or a steep first fall, from hiding the turn.
  const long = last > 200,
    [lowest, highest] = d3.extent(watched.values),
    [floor, ceiling] = d3.extent(lines.flatMap((line) => line.values));
  const steep = lowest > 0 && highest > 10 * lowest;
  const along = long ? Math.log(best) / Math.log(last) : best / last;
  const side = along > 0.55 ? { textAnchor: "end", dx: -5 } : { textAnchor: "start", dx: 5 };
  return {
    x: long
      ? {
          type: "log",
          domain: [1, last],
          label: "round",
          ticks: d3.range(Math.log10(last + 1)).map((power) => 10 ** power),
        }
      : { domain: [0, last], label: "round", ticks: d3.ticks(0, last, 5).filter(Number.isInteger) },
    y: steep
      ? {
          label,
          type: "log",
          domain: [Math.max(floor, lowest / 10), ceiling],
          ticks: logTicks(Math.max(floor, lowest / 10), ceiling),
        }
      : { label, nice: true },
    marks: [
      kept < last &&
        Plot.rect([0], {
          x1: kept,
          x2: last,
          fill: DATA,
          fillOpacity: 0.13,
          title: () => "These rounds were dropped.",
        }),
      lines.map((line, at) =>
        Plot.line(line.values, {
          x: line.rounds,
          y: line.values,
          stroke: colours[at],
          strokeWidth: 2,
          marker: last === 1,
          clip: steep,
        }),
      ),
      lines.length > 1 &&
        key(
          lines.map((line) => line.name),
          colours,
        ),
      now > 0 && [
        Plot.ruleX([now], { stroke: INK }),
        Plot.dot(lines, { x: now, y: (line) => valueAt(line, now), fill: colours, r: 4, clip: steep }),
      ],
      best && [
        Plot.ruleX([best], { strokeDasharray: "3 3" }),
        Plot.dot([0], { x: best, y: valueAt(watched, best), r: 5, stroke: INK }),
        Plot.text([`best: round ${best.toLocaleString("en")}`], {
          x: best,
          frameAnchor: "top",
          dy: 4,
          ...side,
          fill: INK,
          ...HALO,
        }),
      ],
    ].filter(Boolean),
  };
}
