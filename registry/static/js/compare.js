const wipe = document.querySelector(".wipe");
const slider = wipe.querySelector("input");
const move = () => wipe.style.setProperty("--at", `${slider.value}%`);

slider.addEventListener("input", move);
move();
