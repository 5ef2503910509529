"""The clients of the services that write text: OpenAI-compatible endpoints, and Dify."""
