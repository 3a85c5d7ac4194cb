from continual_re.envs import Pass


def test_the_metrics_follow_their_definitions():
    record = Pass(accuracy_matrix=[[90], [95, 80], [85, 78, 10]], from_scratch=[90, 70, 4])
    assert record.forgetting == (10 + 2) / 2
    assert record.backward_transfer == (-5 - 2) / 2
    assert record.forward_transfer == (10 + 6) / 2


def test_tasks_without_test_rows_are_left_out():
    record = Pass(accuracy_matrix=[[None], [None, 80], [None, 78, 10]])
    assert (record.forgetting, record.backward_transfer, record.forward_transfer) == (2, -2, None)
