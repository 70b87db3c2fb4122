"use strict";
document.documentElement.classList.add("js");

function unfoldLinkedTurn() {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.matches("details")) target.open = true;
}

addEventListener("hashchange", unfoldLinkedTurn);
addEventListener("DOMContentLoaded", () => {
  unfoldLinkedTurn();
  document.getElementById("unfold")?.addEventListener("click", ({ target: button }) => {
    const open = button.textContent === "Unfold all";
    for (const turn of document.querySelectorAll(".turn")) turn.open = open;
    button.textContent = open ? "Fold all" : "Unfold all";
  });
});
