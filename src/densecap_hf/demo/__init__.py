"""The Gradio app behind `densecap demo` and the Space. Start it with `densecap_hf.demo.server.serve`."""
