from parsers.markers import shared_length


def drafts_for(drafter, output, step_cost=25):
    """The draft of each step that an engine takes to write the output. The first step has none."""
    done, drafts = 0, [[]]
    while True:
        new = output[done : done + shared_length(drafts[-1], output[done:]) + 1]
        drafter.follow(new)
        if (done := done + len(new)) == len(output):
            drafter.finish()
            return drafts
        drafts.append(drafter.draft(step_cost))
