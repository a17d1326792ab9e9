// The slider over a traced run's updates.
"use strict";

const MILLISECONDS_PER_STOP = 120;

for (const section of document.querySelectorAll("#updates")) {
  const frames = JSON.parse(section.querySelector(":scope > script").textContent);
  const slider = section.querySelector("input");
  const button = section.querySelector("button");
  let timer = null;

  const show = () => {
    const { label, steps, traces } = frames[slider.value];
    section.querySelector("output").textContent = label;
    [...section.querySelectorAll(".steps .scaled"), ...section.querySelectorAll(".steps .note")].forEach(
      (step, at) => (step.textContent = steps[at] ?? ""),
    );
    section.querySelectorAll(".chart").forEach((chart, at) => {
      const moving = traces[at];
      const places = [...drawn(chart).data.keys()].slice(-moving.length);
      Plotly.restyle(chart, { x: moving.map((it) => it.x), y: moving.map((it) => it.y) }, places);
    });
  };

  const pause = () => {
    clearInterval(timer);
    timer = null;
    button.textContent = "Play";
  };

  const play = () => {
    if (slider.value === slider.max) slider.value = 0;
    button.textContent = "Pause";
    timer = setInterval(() => {
      slider.stepUp();
      show();
      if (slider.value === slider.max) pause();
    }, MILLISECONDS_PER_STOP);
  };

  button.addEventListener("click", () => (timer ? pause() : play()));
  slider.addEventListener("input", () => {
    pause();
    show();
  });
  show();
}
