"""OpenAI's legacy Completions: text in and text out, with no template, tools or reader."""
