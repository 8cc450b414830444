// A slider over `rounds`, with play, pause and the arrow keys. Returns a function that shows the current frame again.
function player(root, rounds, show, startAt = 0) {
  const slider = root.querySelector(".player input"),
    button = root.querySelector(".play");
  const sentence = root.querySelector(".sentence");
  const first = rounds[0],
    last = first + rounds.length - 1;
  const pace = Math.max(90, Math.min(1100, 12000 / rounds.length));
  let timer = null;
  Object.assign(slider, { min: first, max: last, value: first + startAt });

  function update() {
    const frame = slider.valueAsNumber - first;
    root.querySelector(".count output").textContent = slider.ariaValueText = rounds[frame].toLocaleString("en");
    sentence.textContent = show(frame);
    // The sentence never gives room back, so that the charts below it keep still.
    sentence.style.minHeight = `${sentence.offsetHeight}px`;
  }

  function pause() {
    clearTimeout(timer);
    timer = null;
    button.textContent = "Play";
  }

  function advance() {
    slider.value = slider.valueAsNumber < last ? slider.valueAsNumber + 1 : first;
    button.textContent = "Pause";
    timer = setTimeout(advance, pace);
    if (slider.valueAsNumber === last) pause();
    update();
  }

  // Where a page has several players, the keys go to the one nearest the middle of the window.
  function isNearest() {
    const distance = (view) => {
      const { top, bottom } = view.getBoundingClientRect();
      return Math.max(top - innerHeight / 2, innerHeight / 2 - bottom);
    };
    return root === d3.least(document.querySelectorAll(".view:has(.player)"), distance);
  }

  button.addEventListener("click", () => (timer === null ? advance() : pause()));
  slider.addEventListener("input", () => (pause(), update()));
  root.addEventListener("change", (event) => event.target === slider || update());
  document.addEventListener("keydown", (event) => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!step || event.altKey || event.metaKey || event.target.matches("input") || !isNearest()) return;
    event.preventDefault();
    pause();
    slider.value = slider.valueAsNumber + step;
    update();
  });
  return () => {
    sentence.style.minHeight = "";
    update();
  };
}
