"""Time greedy generation of minutes for real test meetings, against transformers' `generate`.

`generate` takes the meetings in file order, and is timed at several batch sizes.

    python -m benchmarks.generation
"""

from functools import partial

import torch
from transformers import AutoTokenizer

from benchmarks.measuring import options_parser, race, require, show
from benchmarks.real_meetings import SMALL_MODEL, from_hub, real_meetings
from meetmix_assets.llm.cpu_linear import speed_up_linear_layers
from meetmix_assets.llm.engine import Request
from meetmix_assets.llm.models import greedy_decoding, load_model, pick_dtype
from meetmix_assets.llm.prompt import load_prompt
from meetmix_assets.llm.transformers_engine import TransformersEngine
from meetmix_assets.llm.window import Window


def main() -> None:
    parser = options_parser(__doc__)
    parser.add_argument("--model", default=SMALL_MODEL)
    parser.add_argument("--meetings", type=int, default=12)
    parser.add_argument("--window", type=int, default=1024)
    parser.add_argument("--new-tokens", type=int, default=128)
    parser.add_argument("--batch-sizes", type=int, nargs="+", default=[2, 4, 12], help="the peer's")
    parser.add_argument(
        "--same-layout",
        action="store_true",
        help="give the peer our linear layers, so that the ratio is that of llm/decoding.py alone",
    )
    options = parser.parse_args()
    source, prompt = from_hub(options.model), load_prompt("summary")
    engine = TransformersEngine(source)
    window = Window(engine.encoder, prompt, options.window)
    chats = [
        prompt.chat(transcript=window.fit_prompt(m.transcript).transcript) for m in real_meetings(options.meetings)
    ]
    model, tokenizer = load_model(source, pick_dtype()).eval(), source.load(AutoTokenizer, padding_side="left")
    model.generation_config = greedy_decoding(model.generation_config, engine.encoder.end_of_turn)
    if options.same_layout:
        speed_up_linear_layers(model, small_batches=True)
    list(engine.generate([Request(chats[-1], 1)]))  # Loads the model.
    texts: list[str] = []

    def same_as_first(written: list[str]) -> None:
        require(written == (texts or written), "the text")
        texts[:] = written

    def ours() -> None:
        batches = engine.generate([Request(chat, options.new_tokens) for chat in chats])
        answers = {position: answer for batch in batches for position, answer in batch.items()}
        same_as_first([answers[position].text for position in range(len(chats))])

    def peer(batch_size: int) -> None:
        written = []
        for start in range(0, len(chats), batch_size):
            batch = chats[start : start + batch_size]
            inputs = tokenizer.apply_chat_template(batch, add_generation_prompt=True, padding=True, return_tensors="pt")
            with torch.inference_mode():
                output = model.generate(**inputs.to(model.device), max_new_tokens=options.new_tokens)
            written += tokenizer.batch_decode(output[:, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        same_as_first([text.strip() for text in written])

    peers = {f"generate, batch {size}": partial(peer, size) for size in options.batch_sizes}
    about = {name: getattr(options, name) for name in ("model", "meetings", "window", "new_tokens")}
    show(race({"ours": ours, **peers}, options.rounds, drop_slower=True) | about, options)


if __name__ == "__main__":
    main()
