_target_: characters.Passages
length: 32
