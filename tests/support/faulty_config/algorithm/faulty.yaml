_target_: faulty_models.FaultyModel
fault: none
