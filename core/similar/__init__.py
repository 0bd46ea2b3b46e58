"""Pictures of the same kind rather than copies (Umesh and Suresha), described from the stored previews."""
