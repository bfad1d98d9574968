// Shared by every explorer. `root` is its element, and `data` is what Python wrote for it.
const picture = root.querySelector(".kinkbook-picture");
const inputs = [...root.querySelectorAll("input")];

/** Call `redraw` whenever a slider moves, and tell screen readers of a new verdict. */
function watchSliders(redraw) {
  inputs.forEach((input, i) => input.addEventListener("input", () => {
    const text = data.sliders[i].texts[input.value];
    input.setAttribute("aria-valuetext", text);
    input.previousElementSibling.textContent = text;
    redraw(input);
    announce();
  }));
}

function announce() {
  const spoken = root.querySelector(".kb-spoken");
  const verdict = picture.querySelector(".kb-verdict").textContent;
  if (spoken.textContent !== verdict) spoken.textContent = verdict;
}

for (const player of root.querySelectorAll(".kb-player")) {
  const button = player.querySelector("button"), input = player.querySelector("input");
  let timer = null;
  const pause = () => {
    clearInterval(timer);
    timer = null;
    button.textContent = "Play";
  };
  const advance = () => {
    input.value = (input.valueAsNumber + 1) % (Number(input.max) + 1);
    input.dispatchEvent(new Event("input"));
    if (input.value === input.max) pause();
  };
  button.addEventListener("click", () => {
    if (timer !== null) return pause();
    button.textContent = "Pause";
    timer = setInterval(advance, 100);
    advance();
  });
  input.addEventListener("input", (event) => event.isTrusted && pause());
}
