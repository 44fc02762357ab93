"""The stored formats: records, histories and published figures. What they mean must never change."""
