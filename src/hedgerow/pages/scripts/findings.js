// The report's charts.
views.findings = (root, data) => {
  const { classes, deciles } = data,
    UNIT = [0, 1];
  const TICK = { draw: (path) => (path.moveTo(0, -4), path.lineTo(0, 4)) };

  function importanceChart(width) {
    const shares = data.importances.map(([, share]) => share),
      y = d3.range(shares.length);
    const letters = Math.floor(width / 16);
    return {
      height: Math.max(220, 16 * shares.length),
      marginTop: 4,
      marginBottom: 8,
      marginRight: 44,
      marginLeft: 10 + (d3.max(data.importances, ([name]) => textWidth(shorten(name, letters))) ?? 0),
      x: { axis: null },
      y: {
        type: "band",
        domain: d3.range(Math.max(6, y.length)),
        ticks: y,
        grid: false,
        tickFormat: (at) => shorten(data.importances[at][0], letters),
      },
      marks: [
        Plot.barX(shares, { x: shares, y, fill: MODEL, rx: 2, inset: 1, title: (_, at) => data.importances[at][0] }),
        Plot.text(shares, { x: shares, y, text: d3.format(".1%"), textAnchor: "start", dx: 4 }),
      ],
    };
  }

  // All effects share one scale, so that their sizes can be compared.
  const effectChart = ({ axis, curves }, width) => ({
    height: 200,
    ...across({ ...axis, name: "" }, width),
    y: {
      domain: d3.extent(data.effects.flatMap((effect) => effect.curves.flat())),
      nice: true,
      insetBottom: 14,
      insetTop: 2,
    },
    marginTop: 10,
    marks: [
      Plot.dot(axis.places, {
        x: axis.places,
        frameAnchor: "bottom",
        dy: -4,
        symbol: TICK,
        stroke: DATA,
        strokeOpacity: 0.4,
        strokeWidth: 1,
      }),
      seriesMarks(data, axis, curves),
    ],
  });

  const rocChart = () => ({
    x: { domain: UNIT, label: "false positive rate" },
    y: { domain: UNIT, label: "true positive rate" },
    marks: [
      diagonal(UNIT),
      data.roc.map((roc) =>
        Plot.line(roc.points, { stroke: seriesColour(data, data.series.indexOf(roc.class)), strokeWidth: 2 }),
      ),
    ],
  });

  function calibrationChart() {
    const domain = d3.nice(
      0,
      d3.max(deciles, (each) => Math.max(each.expected, each.actual)),
      5,
    );
    return {
      x: {
        domain,
        label:
          classes.length > 2 ? "chance given to the predicted class" : `predicted chance of ${shorten(classes[1], 20)}`,
      },
      y: { domain, label: "how often it came true" },
      marks: [
        diagonal(domain),
        Plot.line(deciles, { x: "expected", y: "actual", stroke: MODEL, strokeWidth: 2, marker: "circle" }),
      ],
    };
  }

  function confusionChart(width) {
    const { classes: shown, counts, totals } = data.confusion,
      places = d3.range(shown.length);
    const cells = d3.cross(places, places, (y, x) => ({
      x,
      y,
      count: counts[y][x],
      share: counts[y][x] / (totals[y] || 1),
    }));
    const names = shown.map((k) => classes[k]),
      letters = Math.min(
        12,
        d3.max(names, (name) => name.length),
      );
    const layout = across({ name: "predicted", levels: names, domain: places }, width);
    return {
      ...layout,
      x: { ...layout.x, type: "band", label: "predicted", tickSize: 0 },
      y: {
        type: "band",
        label: "actual",
        labelAnchor: "top",
        grid: false,
        ticks: places,
        tickFormat: (at) => shorten(names[at], letters),
      },
      marginLeft: 6.5 * letters + 18,
      marks: [
        Plot.cell(cells, {
          x: "x",
          y: "y",
          rx: 3,
          fill: ({ x, y }) => (x === y ? MODEL : UP),
          fillOpacity: ({ share }) => 0.04 + 0.55 * Math.sqrt(share),
        }),
        Plot.text(cells, {
          x: "x",
          y: "y",
          text: ({ count }) => (count || shown.length < 5 ? count.toLocaleString("en") : ""),
          fill: INK,
          fontSize: shown.length < 5 ? 15 : 9.5,
        }),
      ],
    };
  }

  const residualChart = ({ counts, edges }) => ({
    x: { label: "residual" },
    y: { label: "rows" },
    marks: [
      Plot.rectY(counts, {
        x1: edges.slice(0, -1),
        x2: edges.slice(1),
        y: counts,
        insetLeft: 1,
        fill: (_, at) => (edges[at] + edges[at + 1] > 0 ? UP : DOWN),
      }),
      Plot.ruleX([0]),
    ],
  });

  const decileChart = () => ({
    x: { label: "tenth of the rows, lowest predictions first", type: "band", ticks: undefined },
    y: { label: shorten(data.target, 16) },
    marks: [
      Plot.barY(deciles, {
        x: "decile",
        y: "actual",
        fill: DATA,
        fillOpacity: 0.5,
        title: (each) => `actual ${figure(each.actual)}, expected ${figure(each.expected)}`,
      }),
      Plot.line(deciles, { x: "decile", y: "expected", stroke: MODEL, strokeWidth: 2, marker: "circle" }),
      key(["actual", "expected"], [DATA, MODEL]),
    ],
  });

  return () => {
    draw(root, "losses", () => learningChart(data.losses));
    draw(root, "errors", () => learningChart(data.errors));
    draw(root, "importances", importanceChart);
    data.effects.forEach((effect, at) => draw(root, `effect${at}`, (width) => effectChart(effect, width)));
    draw(root, "roc", rocChart);
    draw(root, "calibration", calibrationChart);
    draw(root, "confusion", confusionChart);
    draw(root, "fit", () => fitChart(data.y, data.predicted, data.domain, data.target));
    draw(root, "residuals", () => residualChart(data.residuals));
    draw(root, "deciles", decileChart);
  };
};
