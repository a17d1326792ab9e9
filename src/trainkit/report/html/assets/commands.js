// The button that copies a command.
"use strict";

addEventListener("click", async ({ target }) => {
  if (!target.matches(".command button")) return;
  const code = target.closest(".command").querySelector("code");
  try {
    await navigator.clipboard.writeText(code.textContent);
    target.textContent = "Copied";
  } catch {
    // A page served without HTTPS has no clipboard of its own.
    getSelection().selectAllChildren(code);
    target.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  }
  setTimeout(() => (target.textContent = "Copy"), 2000);
});
