// Draw the top of a tree. `toggled` holds the paths of the nodes that a click has opened or closed.
function drawTree(holder, tree, toggled) {
  const room = holder.clientWidth || 320,
    HEIGHT = 36,
    LEVEL = 62;
  const openLevels = room > 700 ? 3 : 2;
  const isOpen = (path) => path.length < openLevels !== toggled.has(path);
  const root = d3.hierarchy({ ...tree, path: "" }, ({ children, path }) =>
    isOpen(path) ? children?.map((child, side) => ({ ...child, path: path + side })) : null,
  );
  const pitch = Math.max(Math.min(88, room / 4), Math.min(170, room / root.leaves().length));
  d3
    .tree()
    .nodeSize([pitch, LEVEL])
    .separation(() => 1)(root);
  const nodes = root.descendants(),
    [left, right] = d3.extent(nodes, (node) => node.x);
  const size = [right - left + pitch, root.height * LEVEL + HEIGHT + 16];
  // Upper nodes have room for longer names: as far as the nearest neighbour on their level allows.
  for (const node of nodes) {
    const gaps = nodes
      .filter((other) => other !== node && other.depth === node.depth)
      .map((other) => Math.abs(other.x - node.x));
    const { column, test, says, share } = node.data;
    node.lines = column ? [column, test] : [says, pitch > 100 ? `${share} of rows` : share];
    const needed = Math.max(60, textWidth(node.lines[0], 600), textWidth(node.lines[1])) + 22;
    node.width = Math.min(...gaps, needed, 280, pitch + 2 * Math.min(node.x - left, right - node.x)) - 6;
  }
  const zoom = Math.max(1, Math.min(1.35, room / size[0], 230 / size[1]));
  const svg = d3
    .create("svg")
    .attr("width", zoom * size[0])
    .attr("height", zoom * size[1])
    .attr("text-anchor", "middle")
    .attr("viewBox", [left - pitch / 2, -HEIGHT / 2 - 1, ...size]);

  svg
    .selectAll(".branch")
    .data(root.links())
    .join("path")
    .attr("class", "branch")
    .attr(
      "d",
      d3
        .linkVertical()
        .source(({ source }) => [source.x, source.y + HEIGHT / 2])
        .target(({ target }) => [target.x, target.y - HEIGHT / 2]),
    )
    .attr("stroke-width", ({ target }) => 1 + parseFloat(target.data.share) / 16);
  svg
    .selectAll(".answer")
    .data(root.children ?? [])
    .join("text")
    .attr("class", "answer")
    .attr("x", (node) => node.x / 2)
    .attr("y", LEVEL / 2 + 3)
    .text((_, side) => ["yes", "no"][side]);

  const boxes = svg
    .selectAll(".node")
    .data(nodes)
    .join("g")
    .attr("class", "node")
    .classed("leaf", ({ data }) => !data.column)
    .attr("transform", (node) => `translate(${node.x},${node.y})`);
  const strongest = d3.max(d3.hierarchy(tree).leaves(), ({ data }) => Math.abs(data.lean)) || 1;
  const tint = (leaf) =>
    "class" in leaf
      ? `${classColour(leaf.class)} 35%`
      : `${leaf.lean > 0 ? UP : DOWN} ${8 + (32 * Math.abs(leaf.lean)) / strongest}%`;
  boxes
    .append("rect")
    .attr("x", (node) => -node.width / 2)
    .attr("y", -HEIGHT / 2)
    .attr("rx", 7)
    .attr("width", (node) => node.width)
    .attr("height", HEIGHT)
    .style("fill", ({ data }) => (data.column ? null : `color-mix(in srgb, ${tint(data)}, var(--card))`));
  const fitted = (text, width, weight) => shorten(text, Math.floor((text.length * width) / textWidth(text, weight)));
  boxes
    .append("text")
    .attr("y", -3)
    .text(({ lines, width }) => fitted(lines[0], width - 8, 600));
  boxes
    .append("text")
    .attr("y", 12)
    .text(({ lines, width }) => fitted(lines[1], width - 8));
  boxes
    .filter((node) => node.data.column && !node.children)
    .append("text")
    .attr("class", "more")
    .attr("y", 30)
    .text(({ data }) => (data.children ? "+" : "…"));
  boxes
    .append("title")
    .text(({ data }) =>
      data.column
        ? `${data.column} ${data.test}? A missing value counts as ${data.missing}. ${data.share} of the training weight comes here.`
        : `${data.says}, for ${data.share} of the training weight.`,
    );

  function toggle(_, { data: { path } }) {
    if (!toggled.delete(path)) toggled.add(path);
    drawTree(holder, tree, toggled);
    holder.querySelector(`[data-path="${path}"]`).focus();
  }
  boxes
    .filter(({ data }) => data.children)
    .attr("role", "button")
    .attr("tabindex", 0)
    .attr("data-path", ({ data }) => data.path)
    .attr("aria-expanded", (node) => Boolean(node.children))
    .on("click", toggle)
    .on("keydown", (event, node) => event.key === "Enter" && toggle(event, node));
  const scrolled = holder.scrollLeft;
  holder.replaceChildren(svg.node());
  holder.scrollLeft = scrolled;
}
