from tests.support.lines import board as board
from tests.support.llama import llama_url as llama_url
