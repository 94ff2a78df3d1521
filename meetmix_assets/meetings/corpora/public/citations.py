"""BibTeX for the paper, and for the built-in corpora as the paper's own references give them.

Accents are written as TeX commands, because bibtex cuts a UTF-8 letter in two when it abbreviates a name.
"""

PAPER = r"""@misc{sood2026token,
  author = {Sood, Ashima and Gardiner, Bryan and Condell, Joan},
  title = {Token Distribution versus Data Volume: Domain Balancing in Multi-Domain Meeting Summarisation},
  year = {2026},
  howpublished = {arXiv:2608.15935},
}"""

AMI = r"""@inproceedings{kraaij2005ami,
  author = {Kraaij, Wessel and Hain, Thomas and Lincoln, Mike and Post, Wilfried},
  title = {The {AMI} Meeting Corpus},
  booktitle = {Proc. International Conference on Methods and Techniques in Behavioral Research},
  pages = {1--4},
  year = {2005},
}"""

ICSI = r"""@inproceedings{janin2003icsi,
  author = {Janin, A. and Baron, D. and Edwards, J. and Ellis, D. and Gelbart, D. and Morgan, N. and Peskin, B. and
    Pfau, T. and Shriberg, E. and Stolcke, A. and Wooters, C.},
  title = {The {ICSI} Meeting Corpus},
  booktitle = {2003 IEEE International Conference on Acoustics, Speech, and Signal Processing (ICASSP '03)},
  volume = {1},
  year = {2003},
}"""

ELITR = r"""@inproceedings{nedoluzhko2022elitr,
  author = {Nedoluzhko, Anna and Singh, Muskaan and Hled{\'i}kov{\'a}, Marie and Ghosal, Tirthankar and
    Bojar, Ond{\v{r}}ej},
  title = {{ELITR} Minuting Corpus: A Novel Dataset for Automatic Minuting from Multi-Party Meetings in {English} and
    {Czech}},
  booktitle = {Proceedings of the Thirteenth Language Resources and Evaluation Conference},
  pages = {3174--3182},
  year = {2022},
}"""

EUROPARLMIN = r"""@inproceedings{ghosal2023automin,
  author = {Ghosal, Tirthankar and Bojar, Ond{\v{r}}ej and Hled{\'i}kov{\'a}, Marie and Kocmi, Tom and
    Nedoluzhko, Anna},
  title = {Overview of the Second Shared Task on Automatic Minuting ({AutoMin}) at {INLG} 2023},
  booktitle = {Proceedings of the 16th International Natural Language Generation Conference: Generation Challenges},
  pages = {138--167},
  address = {Prague, Czechia},
  publisher = {Association for Computational Linguistics},
  year = {2023},
}"""

MEETINGBANK = r"""@inproceedings{hu2023meetingbank,
  author = {Hu, Yebowen and Ganter, Timothy and Deilamsalehy, Hanieh and Dernoncourt, Franck and Foroosh, Hassan and
    Liu, Fei},
  title = {{MeetingBank}: A Benchmark Dataset for Meeting Summarization},
  booktitle = {Proceedings of the 61st Annual Meeting of the Association for Computational Linguistics (Volume 1: Long
    Papers)},
  pages = {16409--16423},
  address = {Toronto, Canada},
  publisher = {Association for Computational Linguistics},
  year = {2023},
}"""
