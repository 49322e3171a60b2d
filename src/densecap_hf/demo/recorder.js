// A `js_on_load` script, which is given `element`, `props`, `trigger` and `upload`.
// Gradio's own recorder drops the last chunk, and so sends a truncated file.
let recorder;
element.addEventListener("click", async ({ target: button }) => {
  if (!button.matches("button")) return;
  if (recorder?.state === "recording") return recorder.stop();
  const camera = element.querySelector("video");
  button.disabled = true;
  try {
    camera.srcObject = await navigator.mediaDevices.getUserMedia({ video: true });
  } catch {
    return trigger("no_camera");
  } finally {
    button.disabled = false;
  }
  const show = (recording) => {
    camera.hidden = !recording;
    button.textContent = recording ? "Stop and caption" : "Start recording";
  };
  recorder = new MediaRecorder(camera.srcObject, { videoBitsPerSecond: 1e6 });
  const timer = setTimeout(() => recorder.stop(), (props.max_seconds - 1) * 1000);
  recorder.ondataavailable = async ({ data }) => {
    clearTimeout(timer);
    for (const track of camera.srcObject.getTracks()) track.stop();
    show(false);
    const name = data.type.includes("mp4") ? "recording.mp4" : "recording.webm";
    // A failed upload goes on without a path, for the server to explain.
    trigger("recorded", await upload(new File([data], name)).catch(() => ({ path: null })));
  };
  recorder.start();
  show(true);
});
