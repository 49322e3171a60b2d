// Ties the events to the player. Listeners sit on the document, since Gradio replaces the elements.
(() => {
  const player = () => document.querySelector(".dc-player");

  window.showSubtitles = () => {
    const [video, timeline] = [player(), document.querySelector("[data-subtitles]")];
    if (!video || !timeline || video.querySelector("track")?.src === timeline.dataset.subtitles) return;
    const track = Object.assign(document.createElement("track"), {
      kind: "subtitles", label: "Captions", srclang: "en", src: timeline.dataset.subtitles,
    });
    for (const old of video.textTracks) old.mode = "disabled";
    video.replaceChildren(track);
    track.track.mode = "showing";
  };

  document.addEventListener("click", (click) => {
    const event = click.target.closest("[data-start]");
    if (!event) return;
    click.preventDefault();
    // A little way in, or rounding could show the last frame and the subtitle of the event before.
    player().currentTime = Number(event.dataset.start) + 0.02;
    player().play().catch(() => {});
    player().scrollIntoView({ block: "nearest", behavior: "smooth" });
  });

  // Media events don't bubble, so these listeners capture them.
  const onPlayer = (type, act) =>
    document.addEventListener(type, ({ target }) => target === player() && act(target), true);

  onPlayer("loadedmetadata", () => {
    window.showSubtitles();
    document.querySelector("#results").scrollIntoView({ block: "nearest", behavior: "smooth" });
  });

  onPlayer("timeupdate", ({ currentTime: now, duration }) => {
    document.querySelector("#results").style.setProperty("--played", `${(100 * now) / duration}%`);
    for (const { classList, dataset } of document.querySelectorAll(".dc-event"))
      classList.toggle("dc-playing", dataset.start <= now && now < dataset.end);
  });
})();
