// Each script adds its views here: functions of an element and the numbers packed inside it.
const views = {};

async function unpack(script) {
  const bytes = Uint8Array.from(atob(script.textContent), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

// A view returns the function that draws it, which is called again whenever its width changes.
async function start() {
  for (const swatch of document.querySelectorAll("[data-class]")) {
    swatch.style.background = classColour(+swatch.dataset.class);
  }
  for (const root of document.querySelectorAll("[data-view]")) {
    const draw = views[root.dataset.view](root, await unpack(root.querySelector("script")));
    let width = root.clientWidth;
    draw();
    new ResizeObserver(() => {
      if (width !== (width = root.clientWidth)) requestAnimationFrame(draw);
    }).observe(root);
  }
  // In a notebook, the frame grows to fit the page.
  new ResizeObserver(() => frameElement?.style.setProperty("height", `${document.body.offsetHeight + 2}px`)).observe(
    document.body,
  );
  document.body.dataset.ready = "";
}
