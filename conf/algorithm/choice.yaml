_target_: scorbench_models.ChoiceModel
label: Model of choice
note: "Ranking only: two-stage ranker, with graph filter retrieval and neural re-ranking; this project's model"
