_target_: characters.Transformer
length: ${data.length}
width: 48
