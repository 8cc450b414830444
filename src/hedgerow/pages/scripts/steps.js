// The step-through view: every panel, drawn for one frame.
views.steps = (root, data) => {
  const { axes, classes, y } = data,
    toggled = new Set();
  const select = (name) => root.querySelector(`select[name="${name}"]`);
  const voting = classes.length > 0 && data.method === "adaboost";

  // A point's area follows its weight, against the mean weight.
  function rowStyle(frame) {
    const style = classes.length ? { fill: y.map(classColour) } : {};
    if (!data.weights) return style;
    const weights = data.weights[frame],
      mean = d3.mean(weights) || 1,
      usual = y.length <= 30 ? 8 : 2.8;
    return { ...style, r: weights.map((weight) => Math.max(1.6, usual * Math.min(5, Math.sqrt(weight / mean)))) };
  }

  function curveChart(frame, along, width) {
    const axis = axes[along],
      { now, faint } = data.curves[along];
    // The rows of two classes are spread out a little around 0 and 1.
    const heights = classes.length && y.length > 30 ? y.map((k, row) => k + (((row * 0.618) % 1) - 0.5) * 0.14) : y;
    const label =
      classes.length > 2 ? "chance of each class" : classes.length ? `chance of ${classes[1]}` : data.target;
    return {
      ...across(axis, width),
      y: { domain: classes.length > 2 ? [0, 1.05 * d3.max(now.flat(2))] : data.yDomain, label: shorten(label, 40) },
      marks: [
        classes.length > 2 ? null : rowDots(axis.places, heights, rowStyle(frame)),
        faint && curveMark(axis, faint[frame], { stroke: INK, strokeWidth: 1, strokeOpacity: 0.55 }),
        seriesMarks(data, axis, now[frame]),
      ],
    };
  }

  function residualChart(frame, axis, width) {
    const values = data.residuals[frame],
      reach = 1.15 * d3.max(values, Math.abs) || 1;
    const fill = classes.length ? y.map(classColour) : values.map((value) => (value > 0 ? UP : DOWN));
    const label = voting ? "vote" : classes.length > 2 ? "1 − chance of the right class" : "actual − predicted";
    return {
      ...across(axis, width),
      y: { domain: voting ? [-reach, reach] : data.residualDomain, label },
      marks: [
        Plot.ruleY([0]),
        y.length <= 30 ? Plot.ruleX(values, { x: axis.places, y: values, stroke: fill, strokeWidth: 2 }) : null,
        rowDots(axis.places, values, { fill }),
      ],
    };
  }

  function surfaceChart(frame, width) {
    const a = +select("across").value;
    if (a === +select("up").value) select("up").value = a ? 0 : 1;
    const b = +select("up").value,
      { size, shades, frames } = data.surfaces[d3.sort([a, b])];
    const [columns, rows] = a < b ? size : size.toReversed();
    const cells = d3
      .range(columns * rows)
      .map((at) => frames[frame][a < b ? at : (at % columns) * rows + Math.floor(at / columns)]);
    const [[x1, x2], [y1, y2]] = [axes[a].domain, axes[b].domain];
    return {
      ...across(axes[a], width),
      y: { ...scaleOf(axes[b], 10), grid: false },
      marginLeft: axes[b].levels.length ? 72 : 46,
      marks: [
        Plot.raster(cells, {
          width: columns,
          height: rows,
          x1,
          x2,
          y1,
          y2,
          imageRendering: "pixelated",
          fill: (cell) => classColour(Math.floor(cell / shades)),
          fillOpacity: (cell) => 0.2 + (0.35 * (cell % shades)) / shades,
        }),
        rowDots(axes[a].places, axes[b].places, {
          ...rowStyle(frame),
          fillOpacity: 0.9,
          stroke: "var(--card)",
          strokeWidth: 0.6,
        }),
      ],
    };
  }

  function showTree(tree) {
    const holder = root.querySelector('[data-chart="tree"]'),
      note = holder.previousElementSibling;
    if (tree) drawTree(holder, tree.root, toggled);
    else holder.replaceChildren();
    const hint = holder.querySelector('[aria-expanded="false"]') ? " Click a + to open it." : "";
    note.textContent = tree
      ? `${tree.note}. Yes goes left.${hint}`
      : "None yet: boosting starts from the best constant.";
  }

  function showListing(frame) {
    const fixed = d3.format(Math.abs(data.residualDomain[1]) < 0.01 ? ".3e" : ",.4f");
    const columns = [
      ...data.listing.names.map((name, at) => [name, data.listing.rows.map((row) => row[at])]),
      [data.target, y.map((value) => classes[value] ?? figure(value))],
      ...(data.weights ? [["weight", data.weights[frame].map(d3.format(".4f"))]] : []),
      ["predicted", data.predicted[frame].map((value) => (classes.length ? classes[value] : fixed(value)))],
      [voting ? "vote" : "residual", data.residuals[frame].map(fixed)],
    ];
    const table = d3.create("table");
    table
      .append("thead")
      .append("tr")
      .selectAll()
      .data(columns)
      .join("th")
      .text(([name]) => name);
    table
      .append("tbody")
      .selectAll()
      .data(d3.transpose(columns.map(([, cells]) => cells)))
      .join("tr")
      .classed("mistake", (_, row) => classes.length && data.predicted[frame][row] !== y[row])
      .selectAll()
      .data((cells) => cells)
      .join("td")
      .text((cell) => cell);
    root.querySelector('[data-chart="listing"]').replaceChildren(table.node());
  }

  return player(
    root,
    data.rounds,
    (frame) => {
      const along = +select("along").value;
      draw(root, "surface", (width) => surfaceChart(frame, width));
      draw(root, "curve", (width) => curveChart(frame, along, width));
      draw(root, "fit", () => fitChart(y, data.predicted[frame], data.yDomain, data.target, rowStyle(frame)));
      draw(root, "residuals", (width) => residualChart(frame, axes[along], width));
      draw(root, "learning", () => learningChart(data.learning, data.rounds[frame]));
      showTree(data.trees[frame]);
      if (data.listing) showListing(frame);
      return data.sentences[frame];
    },
    data.rounds.indexOf(1),
  );
};
