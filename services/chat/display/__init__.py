"""How answers, labels and documents are shown and downloaded."""
