_target_: characters.next_character
