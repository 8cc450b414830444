// The tour's two views of a noisy curve whose true function is known.
const OPENING_TREES = 60;
const error = d3.format(".3f");

const truthChart = (data, curve, stroke) => ({
  x: scaleOf(data.axis),
  y: { domain: d3.extent(data.y), nice: true, label: "y" },
  marks: [
    rowDots(data.axis.places, data.y),
    curveMark(data.axis, data.truth, { curve: "linear", stroke: INK, strokeWidth: 1.5, strokeDasharray: "5 4" }),
    curveMark(data.axis, curve, { stroke }),
  ],
});

// Each fit is `{ errors, name, colour, faint }`.
function errorChart({ rounds, floor }, fits, frame) {
  const domain = [0.88 * floor, 2 * floor];
  const lines = fits.map(({ errors, colour, faint }) => {
    const best = d3.minIndex(errors);
    return [
      Plot.line(errors, {
        x: rounds,
        y: errors,
        stroke: colour,
        strokeWidth: faint ? 1.3 : 3,
        strokeOpacity: faint ? 0.7 : 1,
        clip: true,
      }),
      Plot.dot([0], { x: rounds[best], y: errors[best], r: 4, stroke: colour, fill: "var(--card)", clip: true }),
      faint ? null : Plot.dot([0], { x: rounds[frame], y: errors[frame], r: 5, fill: colour, clip: true }),
    ];
  });
  return {
    x: { type: "log", label: "trees", ticks: [1, 10, 100, 1000] },
    y: { domain },
    marks: [
      Plot.ruleY([floor], { strokeDasharray: "5 4" }),
      Plot.text(["the noise: no model can do better"], { y: floor, frameAnchor: "left", dx: 4, dy: 9 }),
      Plot.ruleX([rounds[frame]], { stroke: INK, strokeOpacity: 0.5 }),
      lines,
      key(
        fits.map((fit) => fit.name),
        fits.map((fit) => fit.colour),
      ),
    ],
  };
}

const withTrees = (count) => `${count.toLocaleString("en")} ${count === 1 ? "tree" : "trees"}`;

views.rates = (root, data) =>
  player(
    root,
    data.rounds,
    (frame) => {
      const [rate, depth] = ["rate", "depth"].map((name) => +root.querySelector(`[name="${name}"]:checked`).value);
      const colours = [classColour(3), UP, MODEL, DOWN];
      const fits = data.boosted[depth].map((fit, at) => ({
        ...fit,
        name: `rate ${data.rates[at]}`,
        colour: colours[at],
        faint: at !== rate,
      }));
      const { curves, errors, colour } = fits[rate],
        best = d3.minIndex(errors);
      draw(root, "curve", () => truthChart(data, curves[frame], colour));
      draw(root, "errors", () => errorChart(data, fits, frame));
      const verdict =
        errors[frame] < 1.02 * errors[best]
          ? "about as good as it gets"
          : frame < best
            ? "still learning the curve"
            : "now learning the noise";
      return (
        `With ${withTrees(data.rounds[frame])} the error on new points is ${error(errors[frame])}: ${verdict}. ` +
        `At this rate and depth the best is ${error(errors[best])}, with about ${withTrees(data.rounds[best])}.`
      );
    },
    d3.bisectCenter(data.rounds, OPENING_TREES),
  );

views.rivals = (root, data) =>
  player(
    root,
    data.rounds,
    (frame) => {
      const { boosted, forest } = data;
      draw(root, "boosted", () => truthChart(data, boosted.curves[frame], MODEL));
      draw(root, "forest", () => truthChart(data, forest.curves[frame], DOWN));
      draw(root, "errors", () =>
        errorChart(
          data,
          [
            { ...boosted, name: "boosting", colour: MODEL },
            { ...forest, name: "forest", colour: DOWN },
          ],
          frame,
        ),
      );
      return (
        `With ${withTrees(data.rounds[frame])} each, the error on new points is ${error(boosted.errors[frame])} for boosting ` +
        `and ${error(forest.errors[frame])} for the forest.`
      );
    },
    data.rounds.length - 1,
  );
