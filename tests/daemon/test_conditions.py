"""What a learner says of its input is kept in the journal, and so outlives the process."""

import shutil

from tests.daemon.rig import documents


def test_bad_input_and_the_time_of_the_last_label_survive_a_restart(rig):
    rig.send([*documents(10), *[b"{oops"] * 50])
    with rig.run() as daemon:
        daemon.wait_for(lambda: daemon.status()["counts"]["dead_letters"] == 50, "the last record")
        daemon.wait_for(lambda: daemon.status()["seconds"]["since_label"] > 2, "a pause")
    before = daemon.status()
    for keeps_its_folder in (True, False):
        if not keeps_its_folder:
            shutil.rmtree(rig.state)
        with rig.run() as daemon:
            after = daemon.status()
        assert after["conditions"] == before["conditions"] and after["state"] == "rejecting"
        assert "50 records" in after["advice"] and rig.input in after["advice"]
        assert after["seconds"]["since_label"] >= before["seconds"]["since_label"]
